/* Finds the Julia objects that hold blocks' addresses, whatever their types. */
#pragma once

#include "tracer/lang/walk.h"

/* False if the runtime lacks something, and then the walker must not be used. */
bool gmt_julia_heap_init(void *library, int minor);

/* A running task need not be known to any object. `roots` is where it keeps its innermost. */
void gmt_julia_heap_note_task(const void *task, const void *roots);

/* Julia has dropped its stacks. `is_at_end` if the program had returned from them anyway. */
void gmt_julia_heap_note_exit(bool is_at_end);

extern const struct gmt_walker gmt_julia_walker;
