/* Where an allocation comes from: an interned stack, native and language frames merged, and what
 * that stack says about it. */
#pragma once

#include "tracer/stacks/tag.h"
#include "tracer/stacks/tree.h"

struct gmt_callsite {
	struct gmt_node *node;
	const struct gmt_tag *tag; /* NULL if its stack says nothing */
	/* The driver function that was called, if it is known. */
	const char *entry;
	/* Set if one of NVIDIA's libraries made the call: "cuBLAS (cublasCreate_v2)". */
	const char *library;
	/* Set if a pool's allocator made it. */
	const struct gmt_adapter *adapter;
	/* Set if a language's array package made it: "CUDA.jl". */
	const char *package;
	/* The line that called a loop which frees memory and tries again. All attempts share it. */
	const struct gmt_node *retrier;
	/* The line that made the outermost call that is one operation however much it
	 * allocates, such as building a model or one forward pass. NULL if there is none. */
	const struct gmt_node *operation;
	bool operation_builds;
	bool collects;	    /* what it frees, a collector has found to be garbage */
	bool bypasses_pool; /* the adapter's library made it, but not for its pool */
	bool recovers;	    /* its framework may yet overcome a failure */

	/* The ledger's. */
	uint32_t ledger_serial;
	struct gmt_site_record *sites;
	const struct gmt_site_record *latest_site; /* that it allocated in */
};

/* The calling thread's call site; never NULL. `entry`, a string constant or NULL, becomes the
 * innermost frame. Past the limit on stacks, all new ones share one call site. Keeps errno. */
struct gmt_callsite *gmt_callsite_capture(const char *entry);

/* A call site with one frame that gives the reason for having no stack. Needs the lock. */
struct gmt_callsite *gmt_callsite_without_stack(const char *reason);

/* The innermost line of a language that the user wrote, or NULL. */
const struct gmt_node *gmt_callsite_users_line(const struct gmt_callsite *callsite);

/* Threads that run the function at `start` work for others. Their stacks continue in that of the
 * latest gmt_callsite_hand_over(), by preference one from a thread that used the same GPU. That
 * returns false, and does nothing, on a worker. */
void gmt_callsite_set_worker(uintptr_t start, size_t bytes);
bool gmt_callsite_hand_over(void);
