#include "analysis/common/rise.h"

enum { FEWEST_STEPS = 4 };

static bool steps_at(const struct gmt_curve *curve, size_t point)
{
	return curve->totals[point] > (point ? curve->totals[point - 1] : 0);
}

static size_t point_at(const struct gmt_rise *rise, size_t quarters)
{
	return rise->first + (rise->last - rise->first) * quarters / 4;
}

/* Over its first so many quarters, without the first step, which may be set-up. */
static uint64_t gain(const struct gmt_curve *curve, const struct gmt_rise *rise, size_t quarters)
{
	return curve->totals[point_at(rise, quarters)] - curve->totals[rise->first];
}

/* Two separate bursts, however far apart, are not a trend. */
static bool is_spread_out(const struct gmt_curve *curve, const struct gmt_rise *rise)
{
	return rise->longest_gap * 20 <= (rise->last - rise->first) * 11 &&
	       gain(curve, rise, 2) >= gain(curve, rise, 4) / 9;
}

/* The lowest point of the rest of any noise rises too, by about as much as the noise falls. In a
 * short run one window can lie within a temporary's life, but two seldom do. */
static bool stands_out(const struct gmt_curve *curve, const struct gmt_rise *rise)
{
	uint64_t most_noise = (gain(curve, rise, 4) - gain(curve, rise, 2)) / 4;
	for (size_t i = 0; curve->floors && i < rise->last; i++) {
		uint64_t level = gmt_min(curve->floors[i], curve->floors[i + 1]);
		if ((i >= rise->first && level - curve->totals[i] > most_noise) ||
		    (i <= point_at(rise, 1) && level >= curve->totals[point_at(rise, 3)]) ||
		    (i <= point_at(rise, 2) && level >= curve->totals[rise->last]))
			return false;
	}
	return true;
}

/* A cache over a fixed set of keys fills ever more slowly. */
static bool loses_pace(const struct gmt_curve *curve, const struct gmt_rise *rise)
{
	uint64_t whole = gain(curve, rise, 4);
	if (whole - gain(curve, rise, 2) < gain(curve, rise, 2) / 2 ||
	    gain(curve, rise, 1) > whole / 2)
		return true;
	/* A few small steps on top of a large start are a maximum being approached. */
	return rise->steps >= GMT_MANY_STEPS ? whole - gain(curve, rise, 3) < whole / 10
					     : whole < curve->totals[rise->last] / 2;
}

/* The tail of such a cache is nearly straight. Set-up may straddle two points, and more steps than
 * that are a faster past. */
static bool follows_faster(const struct gmt_curve *curve, const struct gmt_rise *rise)
{
	size_t steps = 0;
	size_t earliest = 0;
	for (size_t i = rise->first; i-- > 0;) {
		if (steps_at(curve, i) && (i || !curve->floors)) {
			steps++;
			earliest = i;
		}
	}
	return steps > (rise->steps < GMT_MANY_STEPS ? 0 : 1) &&
	       (double)gain(curve, rise, 4) / (double)(rise->last - rise->first) <
		       (double)curve->totals[rise->first - 1] / (double)(rise->first - earliest) /
			       2;
}

static struct gmt_rise rise_from(const struct gmt_curve *curve, size_t first)
{
	struct gmt_rise rise = { .first = first,
				 .last = first,
				 .has_base = first && curve->totals[first - 1] };
	for (size_t i = first; i < curve->count; i++) {
		if (!steps_at(curve, i))
			continue;
		rise.steps++;
		rise.longest_gap = gmt_max(rise.longest_gap, i - rise.last);
		rise.last = i;
	}
	return rise;
}

struct gmt_rise gmt_rise_find(const struct gmt_curve *curve)
{
	struct gmt_rise slowing = { 0 };
	/* A level's first floor is from before anything was allocated. */
	for (size_t first = curve->floors ? 1 : 0; first < curve->count; first++) {
		if (!steps_at(curve, first))
			continue;
		struct gmt_rise rise = rise_from(curve, first);
		if (rise.steps < FEWEST_STEPS || !is_spread_out(curve, &rise) ||
		    !stands_out(curve, &rise))
			continue;
		if (!loses_pace(curve, &rise)) {
			rise.is_slowing = rise.is_only_slower_than_base =
				follows_faster(curve, &rise);
			return rise;
		}
		if (!slowing.steps) {
			slowing = rise;
			slowing.is_slowing = true;
		}
	}
	return slowing;
}

double gmt_rise_pause(const struct gmt_rise *rise)
{
	double longest = (double)rise->longest_gap;
	double mean = (double)(rise->last - rise->first) / (double)(rise->steps - 1);
	if (rise->steps < GMT_MANY_STEPS)
		return 1.25 * longest + 1;
	return (longest > 2 * mean ? longest : 2 * mean) + 1;
}
