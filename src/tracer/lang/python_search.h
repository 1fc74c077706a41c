/* The few things that we do inside a Python interpreter, through its stable API. */
#pragma once

#include "base/arena.h"

/* Has the main thread register an atexit callback, for a snapshot before frameworks clean up and
 * globals are freed, and a gc callback, so that frees by the collector can be told apart. */
void gmt_interpreter_attach(void);

/* Lets other threads have the GIL if this one holds it. Pass the result to the second. */
void *gmt_interpreter_release(void);
void gmt_interpreter_reacquire(void *released);

/* Runs find(blocks, seconds) of this Python source on a thread of its own, and returns what it did,
 * or NULL if the GIL was not to be had in time. For the service thread only. */
const char *gmt_interpreter_find(struct gmt_arena *arena, const char *source, const void *blocks,
				 size_t bytes, uint32_t seconds);
