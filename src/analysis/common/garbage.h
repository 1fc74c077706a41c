/* Julia and R free nothing until their collector runs, and it does not know that the GPU is filling
 * up. Garbage then rises just as a leak does. Only a full collection tells them apart: a partial
 * one passes over old objects, dead or not. */
#pragma once

#include "model/snapshot.h"

/* The most that the site is known to have kept through a full collection. */
uint64_t gmt_garbage_survivors(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* Whether nothing has been allocated since the latest full collection. */
bool gmt_garbage_is_collected(const struct gmt_snapshot *snapshot);
