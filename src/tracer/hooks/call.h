/* One hooked driver call, from just before the real function until just after it. The kernel
 * driver's allocations in between belong to it, and are sorted out when it ends. */
#pragma once

#include <cuda.h>
#include <errno.h>
#include <stdatomic.h>

#include "tracer/core/thread.h"
#include "tracer/ledger/blocks.h"

/* What the kernel driver's allocations are taken to be, unless the handler knows better. */
enum gmt_purpose {
	GMT_PURPOSE_OTHER,
	GMT_PURPOSE_BUFFER,
	GMT_PURPOSE_FREE,
	GMT_PURPOSE_CONTEXT,
	GMT_PURPOSE_CODE,
	GMT_PURPOSE_LAUNCH,
	GMT_PURPOSE_STREAM,
};

/* What code that runs inside a call may know of it. */
struct gmt_active_call {
	uintptr_t canary; /* by which an abandoned call is told from one that is under way */
	enum gmt_purpose purpose;
};

struct gmt_call {
	struct gmt_active_call active_call;
	const char *name;
	bool per_thread_stream;
	int saved_errno;

	/* The rest is set by its hook and handlers, as far as it applies. */
	struct gmt_callsite *callsite;
	struct gmt_gpu *gpu;
	struct gmt_pool_record *backs; /* the pool that the call grew */
	uint64_t bytes;		       /* asked for */
	void *kernel;
	const char *kernel_name;
	uint64_t used_before_bytes;
	bool looked_up; /* not linked to, but found by dlsym or cuGetProcAddress */
	bool had_context;
	bool ends_capture;
	bool is_journalled;	/* if it succeeds, the journal has all that it did */
	bool is_stream_ordered; /* it is such an allocation, */
	CUmemoryPool pool;	/* from this pool or else its GPU's current one */
	uint64_t sources_era;	/* stream_ordered.c's own */

	/* A free is entered before the real call, since afterwards the address may already belong
	 * to another thread. */
	enum gmt_space freed_space;
	uint64_t freed_key;
	struct gmt_receipt *receipt; /* if it is in the journal, and `freed` is not yet known */
	struct gmt_block freed;
};

static inline uintptr_t gmt_call_canary(const struct gmt_active_call *active_call)
{
	return (uintptr_t)active_call ^ UINT64_C(0x9E3779B97F4A7C15);
}

/* The call inside which the function with this frame runs, or NULL. Keeps errno.
 *
 * A signal handler may jump out of a long call, as Julia's does on Ctrl-C, and that call's frame
 * then belongs to the program again. This notices once the frame has been left or written over.
 * Since that may be late, nothing but its own hook ever writes to a call. */
const struct gmt_active_call *gmt_call_around(const void *frame);

/* For gmt_call_announce(). Keeps errno. */
GMT_INTERNAL atomic_bool gmt_call_is_prepared;
void gmt_call_prepare(void);

/* False if the call is to pass through unobserved, being inside another or the tracer's own.
 * Otherwise the hook must clear gmt_thread.active_call in the end. */
GMT_INLINE bool gmt_call_announce(struct gmt_active_call *active_call, enum gmt_purpose purpose)
{
	if (gmt_thread.is_ours || gmt_thread.in_lock ||
	    (gmt_thread.active_call && gmt_call_around(__builtin_frame_address(0))))
		return false;
	active_call->canary = gmt_call_canary(active_call);
	active_call->purpose = purpose;
	gmt_thread.active_call = active_call;
	if (!atomic_load_explicit(&gmt_call_is_prepared, memory_order_acquire))
		gmt_call_prepare();
	return true;
}

/* The same for a whole call, which gmt_call_end() ends. */
GMT_INLINE bool gmt_call_begin(struct gmt_call *call, const char *name, enum gmt_purpose purpose,
			       bool per_thread_stream)
{
	if (!gmt_call_announce(&call->active_call, purpose))
		return false;
	/* Zeroing all of it would become `rep stos`, which takes longer than all the rest. */
	memset(&call->callsite, 0,
	       offsetof(struct gmt_call, freed_space) - offsetof(struct gmt_call, callsite));
	call->freed_key = 0;
	call->freed.site = NULL;
	call->name = name;
	call->per_thread_stream = per_thread_stream;
	call->saved_errno = errno;
	return true;
}

/* Just before and just after the real function. errno stays as it leaves it. */
static inline void gmt_call_enter(const struct gmt_call *call)
{
	errno = call->saved_errno;
}

static inline void gmt_call_leave(struct gmt_call *call)
{
	call->saved_errno = errno;
}

/* Both are found on first use, and may take the lock. */
static inline struct gmt_callsite *gmt_call_callsite(struct gmt_call *call)
{
	if (!call->callsite)
		call->callsite = gmt_callsite_capture(call->name);
	return call->callsite;
}

struct gmt_gpu *gmt_call_gpu(struct gmt_call *call);
