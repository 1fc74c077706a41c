/* What a language's reader provides, and what it may use. One that meets a version that it does
 * not know makes a note, reads nothing, and leaves the stacks native. */
#pragma once

#include "tracer/lang/walk.h"
#include "tracer/loader/dlsym.h"
#include "tracer/unwind/frames.h"

struct gmt_language {
	const char *name;

	/* Whether the runtime is in the process, known version or not. */
	bool (*init)(void);

	/* Of whatever tells apart two stacks of the calling thread that have the same return
	 * addresses. It runs for every allocation, and takes no lock. */
	uint64_t (*hash)(void);

	/* Adds the calling thread's frames. Only for a stack that is new, and without the lock. */
	void (*read)(struct gmt_raw_stack *raw);

	/* Optional. Whether the free that this thread is about to make is part of the runtime's
	 * teardown. */
	bool (*before_free)(void);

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
	/* It has a before_free(), and both that and hash() leave errno alone. */
	bool keeps_errno;
};

/* Whether it is on the calling thread's stack. May take the lock. */
bool gmt_code_is_running(const struct gmt_code *code);

/* Says which of the runtime's collections the calling thread is running finalizers for, or 0. */
void gmt_language_set_collection(uint64_t number);

/* Marks those numbers. Python sets gmt_thread.collection itself, from a callback. */
#define GMT_SET_BY_READER (UINT64_C(1) << 63)
