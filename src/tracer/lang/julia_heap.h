/* Finds the Julia objects that hold blocks' addresses. An array's must be a CuPtr, and a raw
 * buffer's may be any word. */
#pragma once

#include "tracer/lang/walk.h"

/* False if the runtime lacks something, and then the walker must not be used. */
bool gmt_julia_heap_init(void *library, int minor);

/* A running task need not be known to any object. `roots` is where it keeps its innermost. */
void gmt_julia_heap_note_task(const void *task, const void *roots);

/* Julia has dropped its stacks. `is_at_end` if the program had returned from them anyway. If
 * the calling thread is about to free something, `frame` is its innermost frame of roots. */
void gmt_julia_heap_note_exit(bool is_at_end, const void *frame);

extern const struct gmt_walker gmt_julia_walker;
