#include "analysis/common/age.h"

enum {
	/* What may follow a loop without being further work: printing a result, say. */
	EPILOGUE_EVENTS = 8,
	EPILOGUE_SHARE = 50,
	/* The last window may be a single event long, so it takes two to cover the way out. */
	EXIT_WINDOWS = 2,
	/* How much larger than the earlier teeth of a saw the latest may be. */
	TOOTH_RATIO = 16,
};

static struct gmt_cohort sum(const struct gmt_pile *pile, size_t first, size_t end)
{
	struct gmt_cohort total = { 0 };
	for (size_t i = first; i < end; i++) {
		total.count += pile->cohorts.items[i].count;
		total.bytes += pile->cohorts.items[i].bytes;
		total.passes += pile->cohorts.items[i].passes;
		total.reused += pile->cohorts.items[i].reused;
	}
	return total;
}

static struct gmt_cohort sum_all(const struct gmt_pile *pile)
{
	return sum(pile, 0, pile->cohorts.count);
}

/* Programs look at the first or the latest few of anything, and a stale word in a kernel's
 * arguments can name one small block in twenty. Less will do for work that began on a complete
 * pile. */
static enum gmt_use use_of(const struct gmt_candidate *candidate, struct gmt_cohort blocks)
{
	const struct gmt_pile *pile = candidate->pile;
	struct gmt_cohort all = sum_all(pile);
	double late_share = 1 - (double)pile->reused_early / (double)gmt_max(all.reused, 1);
	bool is_begun = pile->cohorts.count > 1 &&
			(double)blocks.reused * late_share > (double)blocks.count / 32;
	if (blocks.reused > gmt_min(2, blocks.count / 4) &&
	    (is_begun || blocks.reused > blocks.count / 8))
		return pile->rereads >= GMT_FEWEST_PASSES || late_share < 0.5 ? GMT_USE_MEANWHILE
									      : GMT_USE_AFTERWARDS;
	/* A library reads its memory in its own ways, and the host reads pinned memory. */
	bool is_data = gmt_kind_category(candidate->series->site->kind) == GMT_CATEGORY_LIVE;
	return pile->use_is_known && is_data ? GMT_USE_NEVER : GMT_USE_UNKNOWN;
}

bool gmt_age_lasts_until(const struct gmt_candidate *candidate, uint64_t event)
{
	return (double)gmt_excess(event, candidate->growth.last_event) <=
	       gmt_rise_pause(&candidate->rise) * candidate->point_events;
}

bool gmt_age_is_at_end(const struct gmt_series *series, uint64_t event)
{
	return gmt_excess(series->events, event) <=
	       gmt_max(EPILOGUE_EVENTS, series->events / EPILOGUE_SHARE);
}

/* The survivors that are older than any block of the site's that was freed. */
static bool find_by_births(struct gmt_candidate *candidate)
{
	const struct gmt_pile *pile = candidate->pile;
	const struct gmt_series *series = candidate->series;
	uint64_t width = gmt_max(gmt_cohort_events(pile), 1);
	uint64_t horizon = gmt_excess(series->site->last_event, pile->longest_life);
	struct gmt_curve curve = { 0 };
	for (uint64_t passes = 0; curve.count < pile->cohorts.count; curve.count++) {
		if (gmt_min(pile->first_event + (curve.count + 1) * width - 1, pile->last_event) >
		    horizon)
			break;
		curve.totals[curve.count] = passes += pile->cohorts.items[curve.count].passes;
	}
	struct gmt_rise rise = candidate->rise = gmt_rise_find(&curve);
	size_t points = rise.last - rise.first + 1;
	if (!rise.steps || points * width < pile->longest_life)
		return false;

	/* The first cohort may be set-up, and the young may be temporaries. Each is part of it
	 * unless it has far more than the pace would give. */
	size_t first = rise.first;
	first += pile->cohorts.items[first].bytes / 4 >
		 sum(pile, first + 1, rise.last + 1).bytes / (rise.steps - 1);
	struct gmt_cohort old = sum(pile, first, rise.last + 1);
	struct gmt_cohort all = sum(pile, first, pile->cohorts.count);
	size_t young_points = pile->cohorts.count - curve.count + rise.longest_gap;
	bool has_young = (all.bytes - old.bytes) / 2 / young_points <= old.bytes / points;
	struct gmt_cohort blocks = has_young ? all : old;
	/* The oldest may be a base that is in use, unless work followed that began on them. */
	bool may_be_base = rise.has_base || first > rise.first ||
			   gmt_age_is_at_end(series, gmt_age_loop_end(series));
	candidate->point_events = (double)width;
	candidate->growth = (struct gmt_growth){
		.use = use_of(candidate, sum(pile, rise.first + (may_be_base ? points / 4 : 0),
					     rise.last + 1 - points / 4)),
		.bytes = blocks.bytes,
		.count = blocks.count,
		.passes = blocks.passes,
		.first_event = pile->first_event + first * width,
		.last_event =
			gmt_min(pile->first_event + (rise.last + 1) * width - 1, pile->last_event),
		.is_by_births = true,
	};
	/* A leak stops when its loop does. A cache that has filled stops while its loop goes on. */
	bool lasts = gmt_age_lasts_until(candidate,
					 gmt_excess(gmt_age_loop_end(series), pile->longest_life));
	if (has_young)
		candidate->growth.last_event = pile->last_event;
	return lasts;
}

/* A site that has been all but emptied before is likely to be emptied again. */
static bool follows_a_fall(const struct gmt_curve *curve, size_t first, uint64_t bytes)
{
	for (size_t i = 0; i < first; i++) {
		uint64_t fall = curve->floors[i] - curve->totals[i];
		if (fall > bytes / (fall / 2 > curve->totals[i] ? TOOTH_RATIO : 4))
			return true;
	}
	return false;
}

/* Blocks that keep getting larger end up larger than their mean. */
static bool has_larger_blocks(const struct gmt_site *site, struct gmt_cohort blocks, uint64_t gain)
{
	double mean = (double)site->allocated_bytes / (double)gmt_max(site->allocations, 1);
	return blocks.count < GMT_FEWEST_PASSES ||
	       (site->allocations > 2 * blocks.count &&
		((double)gain < GMT_FEWEST_PASSES * mean ||
		 (double)blocks.bytes > (double)blocks.count * mean + (double)gain / 4));
}

/* What was never given back: for each of the first `windows`, the lowest floor from there on. */
static bool find_by_floors(struct gmt_candidate *candidate, size_t windows, bool is_gone)
{
	const struct gmt_site *site = candidate->series->site;
	const struct gmt_pile *pile = candidate->pile;
	uint64_t width = candidate->series->window_events;
	struct gmt_curve curve = { .count = windows, .floors = site->floors.items };
	uint64_t lowest = is_gone ? UINT64_MAX : site->bytes;
	for (size_t i = windows; i-- > 0;)
		curve.totals[i] = lowest = gmt_min(lowest, curve.floors[i]);
	struct gmt_rise rise = candidate->rise = gmt_rise_find(&curve);
	if (!rise.steps)
		return false;

	struct gmt_cohort blocks = { site->count, site->bytes, gmt_min(site->bursts, site->count),
				     0 };
	if (pile)
		blocks = sum_all(pile);
	else if (is_gone)
		blocks = (struct gmt_cohort){ site->peak_count, site->peak_bytes, site->bursts, 0 };
	uint64_t gain = curve.totals[rise.last] - curve.totals[rise.first];
	uint64_t first_step = curve.totals[rise.first] - curve.totals[rise.first - 1];
	uint64_t base = curve.totals[rise.first - (first_step / 4 <= gain / (rise.steps - 1))];
	/* The floors lag behind by a window, unless a temporary stands on them. */
	uint64_t top = gmt_excess(blocks.bytes, curve.totals[rise.last]) / 4 <= gain / rise.steps
			       ? gmt_max(blocks.bytes, is_gone ? curve.totals[rise.last] : 0)
			       : curve.totals[rise.last];
	bool is_data = gmt_kind_category(site->kind) != GMT_CATEGORY_CONTEXT;
	bool is_replaced = is_data && has_larger_blocks(site, blocks, gain);
	if (is_replaced || !is_data)
		blocks.passes = candidate->series->is_handles && !is_gone ? site->allocations
									  : site->bursts;
	candidate->point_events = (double)width;
	candidate->may_be_noise = !is_gone && site->count != site->allocations;
	candidate->growth = (struct gmt_growth){
		.use = pile ? use_of(candidate, blocks) : GMT_USE_UNKNOWN,
		.bytes = gmt_excess(top, base),
		.count = blocks.count,
		.passes = blocks.passes,
		.first_event = (rise.first - 1) * width,
		.last_event = gmt_min(rise.last * width, site->last_event),
		.is_replaced = is_replaced,
		.is_gone = is_gone,
	};
	bool is_whole = !is_gone || !pile || blocks.bytes >= gain / 4 * 3;
	return is_whole && !follows_a_fall(&curve, rise.first, gain) &&
	       gmt_age_lasts_until(candidate, gmt_age_loop_end(candidate->series));
}

/* Unless it has outlived a younger one, a pile like those that the site has dropped will go too. */
static bool is_tooth(const struct gmt_candidate *candidate)
{
	const struct gmt_pile *pile = candidate->pile;
	return pile && pile->other_passes > candidate->growth.passes / TOOTH_RATIO &&
	       (double)pile->other_event <=
		       (double)candidate->growth.first_event + candidate->point_events;
}

static bool is_pile(const struct gmt_candidate *candidate)
{
	return candidate->growth.passes >= GMT_FEWEST_PASSES && candidate->growth.bytes &&
	       !is_tooth(candidate);
}

bool gmt_age_find_live(const struct gmt_series *series, struct gmt_candidate *candidate)
{
	bool is_data = gmt_kind_category(series->site->kind) != GMT_CATEGORY_CONTEXT;
	*candidate = (struct gmt_candidate){ .series = series, .pile = series->live };
	return ((series->live && is_data && find_by_births(candidate)) ||
		find_by_floors(candidate, series->site->floors.count, false)) &&
	       is_pile(candidate);
}

/* The windows before a pile was dropped, or 0. Where its use is not known, only a fall on the way
 * out is looked at, and not one that a new tooth follows. */
static size_t windows_before_drop(const struct gmt_series *series)
{
	const struct gmt_pile *pile = series->dropped;
	const uint64_t *floors = series->site->floors.items;
	size_t count = series->site->floors.count;
	if (pile)
		return pile->use_is_known || gmt_age_is_at_end(series, pile->freed_event)
			       ? gmt_min(pile->freed_event / series->window_events, count)
			       : 0;
	if (count <= EXIT_WINDOWS)
		return 0;
	for (size_t cut = EXIT_WINDOWS; cut > 0; cut--)
		if (floors[count - cut] < floors[count - cut - 1] / 2)
			return floors[count - 1] > floors[count - cut] ? 0 : count - cut;
	return series->site->bytes < floors[count - 1] / 2 ? count : 0;
}

bool gmt_age_find_dropped(const struct gmt_series *series, struct gmt_candidate *candidate)
{
	const struct gmt_pile *pile = series->dropped;
	*candidate = (struct gmt_candidate){ .series = series, .pile = pile };
	if (!pile || !pile->ran_out)
		return find_by_floors(candidate, windows_before_drop(series), true) &&
		       is_pile(candidate);

	/* That may have happened too often for the floors to show it. */
	struct gmt_cohort blocks = sum_all(pile);
	candidate->growth = (struct gmt_growth){
		.use = use_of(candidate, blocks),
		.bytes = blocks.bytes,
		.count = blocks.count,
		.passes = blocks.passes,
		.first_event = pile->first_event,
		.last_event = pile->last_event,
		.is_gone = true,
		.ran_out = true,
	};
	return is_pile(candidate);
}
