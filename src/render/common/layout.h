/* Which live buffers lie in which of the pools' segments. */
#pragma once

#include "model/snapshot.h"

struct gmt_laid_segment {
	struct gmt_extent extent;
	/* By address. Each lies within the segment, and none overlaps another. */
	GMT_LIST(struct gmt_buffer) blocks;
	uint64_t used_bytes;
};

struct gmt_layout {
	GMT_LIST(struct gmt_laid_segment) segments; /* by pool, then by address */
	GMT_LIST(struct gmt_buffer) loose;	    /* live, but in no segment */
};

struct gmt_layout gmt_layout(struct gmt_arena *arena, const struct gmt_snapshot *snapshot);
