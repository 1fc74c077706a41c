/* Allocators that keep a pool. Memory that one of them takes from the driver is a segment of its
 * pool, never a live buffer. An adapter that sees into its pool reports each block here. One that
 * meets a version that it does not know reports nothing, and its pool is shown as opaque. */
#pragma once

#include "tracer/ledger/gpus.h"

struct gmt_adapter {
	const char *name;

	/* How the name of the allocator's library starts, a folder that it is under, or both. An
	 * allocator with no library sets gmt_thread.filling while it takes memory from the driver.
	 */
	const char *module_file;
	const char *module_folder;
	enum gmt_pool_kind kind;

	/* Given a stream-ordered pool, it makes one driver call for each block and reports none. */
	bool passes_async_through;

	/* The rest are optional. True if what the library is asking for is not for its pool. */
	bool (*is_bypassed)(void);

	/* What dlsym is to return for `entry_symbol`, given what it found in that library. */
	const char *entry_symbol;
	void *(*wrap_entry)(void *found);

	/* Asks the allocator for its own figures. On the service thread, before a snapshot. */
	void (*refresh)(void);
};

extern const struct gmt_adapter gmt_torch_adapter, gmt_cupy_adapter, gmt_jax_adapter,
	gmt_tensorflow_adapter;

static inline bool gmt_adapter_sees_blocks(const struct gmt_adapter *adapter)
{
	return adapter && adapter->kind != GMT_POOL_OPAQUE;
}

bool gmt_adapter_lives_in(const struct gmt_adapter *adapter, const char *module_path);

/* The adapter whose allocator lives in this library, or NULL. */
const struct gmt_adapter *gmt_adapter_for(const char *module_path);

/* Ends with NULL. */
extern const struct gmt_adapter *const gmt_adapters[];

void gmt_adapters_refresh(void);

/* Needs the lock. */
struct gmt_reservoir *gmt_adapter_pool(const struct gmt_adapter *adapter, struct gmt_gpu *gpu);

/* Whether what the pool has taken from the driver could hold a further block of this size. */
bool gmt_adapter_has_room(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes);

/* The allocator's own count of the bytes in use, by ordinal. What the blocks do not account for is
 * shown as one site with this label. */
void gmt_adapter_read_usage(const struct gmt_adapter *adapter, const uint64_t in_use[GMT_MAX_GPUS],
			    const char *label);

/* Until it is called with NULL, the calling thread waits while this adapter's library makes
 * contexts on other threads. gmt_adapter_context_origin() then gives the waiting thread's stack. */
void gmt_adapter_await_contexts(const struct gmt_adapter *adapter);
struct gmt_origin *gmt_adapter_context_origin(struct gmt_origin *origin);

/* The rest may be called under the allocator's lock, with or without the GIL. They keep errno. */
void gmt_adapter_allocated(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
			   uint64_t bytes);

/* The same for an allocator that serves other memory too, such as the host's. The block counts
 * only if it lies in a segment of this adapter's. Returns its GPU's ordinal, or else GMT_NONE. */
uint32_t gmt_adapter_carved(const struct gmt_adapter *adapter, uint64_t address, uint64_t bytes);

/* Does nothing unless this adapter reported a block there. */
void gmt_adapter_freed(const struct gmt_adapter *adapter, uint64_t address);

/* The allocator has given up on a request. */
void gmt_adapter_failed(uint32_t ordinal, uint64_t bytes);
