/* Reads the calling thread's CPython frames, 3.9 to 3.14, without the GIL. That is safe because a
 * thread's frames cannot change while it is inside our hook. No reference count is touched. */
#pragma once

#include "tracer/stacks/tree.h"

enum { GMT_MAX_PYTHON_DEPTH = 200 };

struct gmt_python_frame {
	struct gmt_tree_frame *frame;
	bool is_entry; /* the outermost frame of one native call of the evaluation loop */
};

/* Looks for an interpreter. An unknown version or build gets a note and no frames. */
void gmt_python_init(void);

/* Whether the process has a Python 3 interpreter at all, known or not. */
bool gmt_python_is_present(void);

/* Whether it is between start-up and the teardown that frees its objects. */
bool gmt_python_is_running(void);

/* No frames are read after this. The interpreter frees daemon threads' frames under them. */
void gmt_python_stop(void);

/* Changes whenever a frame's file, function or position does. 0 without frames. Takes no lock. */
uint64_t gmt_python_hash(void);

/* Innermost first. Needs the lock. */
size_t gmt_python_read(struct gmt_python_frame frames[GMT_MAX_PYTHON_DEPTH]);

bool gmt_python_is_evaluation_loop(uintptr_t pc);
