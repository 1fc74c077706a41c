/* One hooked driver call, from just before the real function until just after it. The kernel
 * driver's allocations in between belong to it, and are sorted out when it ends. */
#pragma once

#include <cuda.h>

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

struct gmt_call {
	const char *name;
	enum gmt_purpose purpose;
	bool per_thread_stream;
	bool looked_up; /* not linked to, but found by dlsym or cuGetProcAddress */
	int saved_errno;
	struct gmt_pending *pending; /* newest first */

	/* The rest is set by handlers, as far as it applies. */
	struct gmt_origin *origin;
	struct gmt_gpu *gpu;
	struct gmt_reservoir *backs; /* the pool that the call grew */
	uint64_t bytes;		     /* asked for */
	void *kernel;
	const char *kernel_name;
	bool had_context;
	uint64_t used_before_bytes;

	/* A free is entered before the real call, since afterwards the address may already belong
	 * to another thread. */
	enum gmt_space freed_space;
	uint64_t freed_key;
	struct gmt_block freed;
};

/* False if the call is to pass through unobserved, being inside another or the tracer's own. */
bool gmt_call_begin(struct gmt_call *call, const char *name, enum gmt_purpose purpose,
		    bool per_thread_stream);

/* Just before and just after the real function. errno stays as it leaves it. */
void gmt_call_enter(const struct gmt_call *call);
void gmt_call_leave(struct gmt_call *call);

/* Returns `result`. */
CUresult gmt_call_end(struct gmt_call *call, CUresult result);

/* Captured on first use. They take the lock. */
struct gmt_origin *gmt_call_origin(struct gmt_call *call);
struct gmt_gpu *gmt_call_gpu(struct gmt_call *call);
