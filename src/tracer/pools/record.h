/* What adapters call to enter their pools' blocks in the ledger. */
#pragma once

#include "tracer/core/adapter.h"
#include "tracer/ledger/backward.h"
#include "tracer/ledger/gpus.h"
#include "tracer/ledger/incidents.h"

/* These two need the lock. The second only records a failure, and may return NULL. */
struct gmt_pool_record *gmt_pool_of(const struct gmt_adapter *adapter, struct gmt_gpu *gpu);
struct gmt_failure_record *gmt_pool_enter_failure(const struct gmt_adapter *adapter,
						  struct gmt_callsite *callsite,
						  struct gmt_gpu *gpu, uint64_t bytes);

/* Whether what an arena has taken from the driver could hold a further block of this size. It takes
 * the lock only once the room that it last found may have been used up. */
bool gmt_pool_has_room(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes);

/* The allocator's own count of the bytes in use, by ordinal. What the blocks do not account for is
 * shown as one site with this label. */
void gmt_pool_read_usage(const struct gmt_adapter *adapter, const uint64_t in_use[GMT_MAX_GPUS],
			 const char *label);

/* The most that the allocator will take from the driver. */
void gmt_pool_set_limit(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes);

/* Until it is called with NULL, the calling thread waits while this adapter's library makes
 * contexts on other threads. gmt_pool_context_callsite() then gives the waiting thread's stack. */
void gmt_pool_await_contexts(const struct gmt_adapter *adapter);
struct gmt_callsite *gmt_pool_context_callsite(struct gmt_callsite *callsite);

/* The rest may be called under the allocator's lock, with or without the GIL. They keep errno. */
void gmt_pool_allocated(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
			uint64_t bytes);

/* The same for an allocator that serves other memory too, such as the host's. The block counts
 * only if it lies in a segment of this adapter's. Returns its GPU's ordinal, or else GMT_NONE. */
uint32_t gmt_pool_carved(const struct gmt_adapter *adapter, uint64_t address, uint64_t bytes);

/* A block that came and went within one call. `name`, a constant, becomes its innermost frame. */
void gmt_pool_borrowed(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
		       uint64_t bytes, const char *name);

/* Does nothing unless this adapter reported a block there. */
void gmt_pool_freed(const struct gmt_adapter *adapter, uint64_t address);

/* The allocator has given up on a request. `adapter` may be NULL. */
void gmt_pool_failed(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes);

/* The same for a block that gmt_pool_borrowed() would have had. */
void gmt_pool_failed_to_borrow(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes,
			       const char *name);

void gmt_pool_backward(enum gmt_backward_event event);

/* Steps the clock for work whose launches may come later. */
void gmt_pool_launched(void);
