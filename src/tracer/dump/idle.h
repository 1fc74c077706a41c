/* Says how much of each site's memory is idle. */
#pragma once

#include "tracer/ledger/blocks.h"

/* Works from copies of all live blocks. */
void gmt_idle_count(struct gmt_snapshot *snapshot, const struct gmt_block *blocks, size_t count);
