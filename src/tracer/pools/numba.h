/* Numba has no pool, but puts off its frees until several have queued up. */
#pragma once

#include "model/snapshot.h"

/* Whether this frame is one of Numba's CUDA package. It empties its queue and tries again when a
 * request is refused. */
static inline bool gmt_numba_is_in(const char *file)
{
	return gmt_contains(file, "/numba/cuda/");
}

/* Moves the buffers that wait in the queue from their sites to a pool's reserve. The snapshot must
 * have its buffers. For the service thread, while Python is running. */
void gmt_numba_mark_queued(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
