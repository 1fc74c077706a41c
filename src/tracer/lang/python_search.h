/* Runs Python of ours inside the program's interpreter. */
#pragma once

#include "base/arena.h"

/* Runs find(blocks, seconds) of this source on a thread of its own, and returns what that did, or
 * NULL if the GIL was not to be had in time. The source is a constant. The caller must not hold
 * the GIL. */
const char *gmt_python_search(struct gmt_arena *arena, const char *source, const char *function,
			      const void *blocks, size_t bytes, uint32_t seconds);

/* The text of python/holders/. */
extern const char gmt_holders_source[];
