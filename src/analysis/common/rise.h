/* The steady part of a curve that never falls, such as the number of survivors by their birth. */
#pragma once

#include "model/snapshot.h"

/* With fewer, the pace of a rise says little. */
enum { GMT_MANY_STEPS = 8 };

struct gmt_curve {
	uint64_t totals[GMT_MAX_WINDOWS];
	size_t count;
	/* If the totals are what stayed of a noisy level: that level, as long as they are. */
	const uint64_t *floors;
};

/* In points of the curve. */
struct gmt_rise {
	size_t first;
	size_t last;
	size_t steps; /* points that are above the one before; 0 if there is no rise */
	size_t longest_gap;
	bool has_base;	 /* the curve had risen before */
	bool is_slowing; /* within the rise, or from a faster past */
	bool is_only_slower_than_base;
};

/* The longest rise to the curve's end that has four steps or more, is spread over its length and
 * stands out from the noise. One that keeps its pace is preferred. */
struct gmt_rise gmt_rise_find(const struct gmt_curve *curve);

/* How long a pause, in points, would be nothing new for it. */
double gmt_rise_pause(const struct gmt_rise *rise);
