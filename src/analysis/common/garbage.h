/* Julia and R free nothing until their collector runs, and it does not know that the GPU is filling
 * up. Garbage then rises just as a leak does. A search of the program's objects tells them apart,
 * and so does a full collection: a partial one passes over old objects, dead or not. */
#pragma once

#include "model/snapshot.h"

/* The most that the site is known to have kept: through a full collection, or in reach now. */
uint64_t gmt_garbage_survivors(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* What the search of the program's objects found to be garbage. A library's workspace is held
 * where that cannot look. */
uint64_t gmt_garbage_bytes(const struct gmt_site *site);
/* The same for one GPU, or with GMT_NONE for all. */
uint64_t gmt_garbage_total(const struct gmt_snapshot *snapshot, uint32_t device);

/* Whether no garbage can be hiding among the live memory: each site has been searched, or has
 * allocated nothing since the latest full collection. */
bool gmt_garbage_is_collected(const struct gmt_snapshot *snapshot);
