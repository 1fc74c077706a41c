/* The first half of the growth rule: whether a site has a pile, and what became of its blocks. */
#pragma once

#include "analysis/common/growth.h"
#include "analysis/common/rise.h"

enum { GMT_FEWEST_PASSES = 4 };

/* Something that rose steadily until its loop ended, and is not the latest tooth of a saw. */
struct gmt_candidate {
	const struct gmt_series *series;
	const struct gmt_pile *pile; /* may be NULL */
	struct gmt_growth growth;    /* without its trend */
	struct gmt_rise rise;
	double point_events;
	bool may_be_noise; /* so a short rise means nothing */
};

bool gmt_age_find_live(const struct gmt_series *series, struct gmt_candidate *candidate);
bool gmt_age_find_dropped(const struct gmt_series *series, struct gmt_candidate *candidate);

/* The site's latest allocation, or that of its loop. */
static inline uint64_t gmt_age_loop_end(const struct gmt_series *series)
{
	return gmt_max(series->site->last_event, series->site->loop_last_event);
}

/* Whether it paused for no longer before this event than it has paused before. */
bool gmt_age_lasts_until(const struct gmt_candidate *candidate, uint64_t event);

/* Whether so little followed this event that it was as good as the end of the run. */
bool gmt_age_is_at_end(const struct gmt_series *series, uint64_t event);
