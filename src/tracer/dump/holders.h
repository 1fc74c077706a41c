#pragma once

#include "analysis/findings/finding.h"

/* Asks Python what holds leaking, doubtful and idle memory, and whether that has a limit, and
 * notes the answer on their sites. The snapshot must have its buffers. */
void gmt_holders_find(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		      const struct gmt_verdict *verdict, uint32_t seconds);
