/* What to do about it: the usual fix for each kind of finding, and ways to shrink a healthy run. */
#pragma once

#include "model/snapshot.h"

const char *gmt_fix_growth(const struct gmt_snapshot *snapshot, const struct gmt_site *site);
const char *gmt_fix_garbage(const struct gmt_snapshot *snapshot, const struct gmt_site *site);
const char *gmt_fix_uncollected(const struct gmt_snapshot *snapshot, const struct gmt_site *site);
const char *gmt_fix_bad_free(const struct gmt_snapshot *snapshot,
			     const struct gmt_bad_free *bad_free);
const char *gmt_fix_failure(const struct gmt_snapshot *snapshot, const struct gmt_failure *failure);

struct gmt_tips {
	const char **items;
	size_t count;
};

/* Only those that would save a noticeable share. */
struct gmt_tips gmt_fix_shrink(struct gmt_arena *arena, const struct gmt_snapshot *snapshot);
