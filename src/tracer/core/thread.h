/* Per-thread state, and the one lock that covers the ledger, the stack tables and the heap. */
#pragma once

#include "base/util.h"

#define GMT_EXPORT __attribute__((visibility("default")))

/* For code that sanitizers reach while they are still starting up. */
#define GMT_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

struct gmt_thread {
	struct gmt_lane *lane;
	const struct gmt_active_call *active_call; /* of the hooked driver call in progress */
	struct gmt_pending *pending; /* the kernel driver's allocations for it, newest first */
	const struct gmt_callsite *last_callsite; /* of this thread's latest allocation */
	const struct gmt_adapter *filling;	  /* whose pool it is taking memory for */
	uint64_t collection; /* the garbage collection that it is running, or 0 */
	uint32_t allocations;
	uint32_t driver_calls; /* how many memory calls the driver hooks have seen */
	uint32_t last_ordinal; /* of the GPU of its latest tensor */
	bool in_runtime;       /* inside a hooked cudaMalloc or relative */
	bool repeats_event;    /* it is entering a second allocation of one call */
	int8_t is_main;	       /* 1 or -1, and 0 until someone asks */
	bool hands_over;       /* its stack is being read for workers to continue */
	bool is_ours;	       /* one of the tracer's own threads */
	/* From before it waits for the lock until after it has let go, so that a signal handler
	 * never takes it a second time. `owns_lock` is set only in between. */
	volatile bool in_lock;
	volatile bool owns_lock;
	volatile int deferred_signal; /* raised again when the lock is released */
};

/* Initial-exec: any other model may call malloc on first use, and costs a call each time. */
extern __thread struct gmt_thread gmt_thread __attribute__((tls_model("initial-exec")));

/* While it is held: no call into CUDA, the dynamic loader or the program's malloc. The callers
 * already hold the driver's or a framework's locks. For the ledger, see gmt_ledger_lock(). */
void gmt_lock(void);
void gmt_unlock(void);

/* For long work under the lock: lets any threads that are waiting have it for a moment. */
void gmt_lock_give_way(void);

/* Around a fork, which a signal handler may make while its thread waits for the lock or has it. */
void gmt_lock_for_fork(void);
void gmt_unlock_after_fork(void);
