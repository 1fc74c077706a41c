/* Has Python's objects say what the largest blocks are: their names, shapes, roles and holders.
 * It runs only while the program has stopped or has asked for a report, since what it looks at
 * cannot be freed meanwhile. What it learns of sites and pools stays for later snapshots. */
#pragma once

#include "tracer/dump/oom.h"

/* Lists the largest blocks in the snapshot. If `may_search`, or a thread waits at a failure, it
 * takes the GIL on a thread of its own and looks for them. */
void gmt_census_take(struct gmt_dump *dump, bool may_search, struct gmt_failing failing);
