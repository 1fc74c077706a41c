/* Julia and R free nothing until their collector runs, and it does not know that the GPU is filling
 * up. Garbage then rises just as a leak does. Only a full collection tells them apart: a partial
 * one passes over old objects, dead or not. */
#pragma once

#include "analysis/common/blame.h"

/* Whether what the site drops stays allocated until a collection. */
bool gmt_garbage_lingers(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* The most that the site is known to have kept through a full collection. */
uint64_t gmt_garbage_survivors(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* Whether nothing has been allocated since the latest full collection. */
bool gmt_garbage_is_collected(const struct gmt_snapshot *snapshot);
