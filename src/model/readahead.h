/* Loads the snapshots of a large job in order, while other threads fetch and parse the next few. */
#pragma once

#include "base/log.h"
#include "model/snapshot.h"

struct gmt_readahead;

/* The headers must last until it is stopped. One that has no path is taken to be whole already.
 * NULL if memory ran out. */
struct gmt_readahead *gmt_readahead_start(const struct gmt_snapshot *headers, size_t count);

/* As gmt_snapshot_load() for the next path, of which there must be one. Returns the arena that the
 * snapshot is in, which lasts until the next call, or NULL if it could not be loaded. */
struct gmt_arena *gmt_readahead_next(struct gmt_readahead *readahead, struct gmt_snapshot *snapshot,
				     struct gmt_error *error);

/* Waits for the threads and frees it. */
void gmt_readahead_stop(struct gmt_readahead *readahead);
