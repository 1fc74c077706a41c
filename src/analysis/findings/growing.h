#pragma once

#include "analysis/findings/finding.h"

/* Adds what the sites show: growing, unfreed, gc-lag, and the doubts. Sites that one line of the
 * user's causes make one finding. */
void gmt_leaks_find(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
		    struct gmt_verdict *verdict);
