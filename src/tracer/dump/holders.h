#pragma once

#include "analysis/findings/finding.h"

/* Asks Python what holds the memory of each growing finding, and notes the answer on its sites.
 * The snapshot must have its buffers. */
void gmt_holders_find(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		      const struct gmt_verdict *verdict, uint32_t seconds);
