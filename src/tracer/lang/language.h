/* What a language's reader provides, and what it may use. One that meets a version that it does
 * not know makes a note, reads nothing, and leaves the stacks native. */
#pragma once

#include "tracer/core/thread.h"
#include "tracer/lang/walk.h"
#include "tracer/loader/dlsym.h"
#include "tracer/unwind/frames.h"

struct gmt_language {
	const char *name;

	/* Whether the runtime is in the process, known version or not. */
	bool (*init)(void);

	/* Of whatever tells apart two stacks of the calling thread that have the same return
	 * addresses. It runs for every allocation, and as a rule takes no lock. */
	uint64_t (*hash)(void);

	/* Adds the calling thread's frames. Only for a stack that is new, and without the lock. */
	void (*read)(struct gmt_raw_stack *raw);

	/* Optional. Whether the free that this thread is about to make is part of the runtime's
	 * teardown. */
	bool (*before_free)(void);

	/* Optional, and only asked of a process's one runtime. It stands in for before_free() where
	 * hash() has just run on the same stack, and returns false if it cannot. */
	bool (*before_hashed_free)(void);

	/* Optional. On the thread that ends the process, which is in a signal handler unless
	 * `is_orderly`. */
	void (*before_exit)(bool is_orderly);

	/* For a runtime whose objects can be read, once `can_walk` is true. What its collector
	 * frees comes from a call site's package, or else from under frames in `package_file`. */
	const struct gmt_walker *walker;
	const bool *can_walk;
	const char *package_file;

	/* Its frames are generated code, whose unwind tables only libgcc is told of. */
	bool needs_libgcc;
	/* Most objects go when they are dropped, so a failed request is not retried after a
	 * collection. */
	bool counts_references;
	/* It has a before_free(), and none of what runs for each block changes errno. */
	bool keeps_errno;
};

/* For hash(): the calling thread's native stack if it is the one that was expected, or NULL. */
extern __thread const struct gmt_known_stack *gmt_language_stack
	__attribute__((tls_model("initial-exec")));

/* Whether it is on the calling thread's stack. May take the lock, and keeps errno. */
bool gmt_code_is_running(const struct gmt_code *code);

/* Marks the numbers below. Python sets gmt_thread.collection itself, from a callback. */
#define GMT_SET_BY_READER (UINT64_C(1) << 63)

/* Says which of the runtime's collections the calling thread is running finalizers for, or 0. */
static inline void gmt_language_set_collection(uint64_t number)
{
	if (number)
		gmt_thread.collection = number | GMT_SET_BY_READER;
}

/* That holds for one free. */
static inline void gmt_language_forget_collection(void)
{
	if (gmt_thread.collection & GMT_SET_BY_READER)
		gmt_thread.collection = 0;
}
