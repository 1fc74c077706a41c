/* Ways to shrink a healthy run. */
#pragma once

#include "model/snapshot.h"

struct gmt_tips {
	const char **items;
	size_t count;
};

/* Only those that would save a noticeable share. */
struct gmt_tips gmt_tips_find(struct gmt_arena *arena, const struct gmt_snapshot *snapshot);
