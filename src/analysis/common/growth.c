#include "analysis/common/growth.h"

#include "analysis/common/rise.h"

enum {
	FEWEST_PASSES = 4,
	MANY_PASSES = 16,
	MANY_STEPS = 8,
	MANY_HANDLES = 8,
	/* A loop with fewer events than this in each pass does little but allocate. */
	BUSY_EVENTS = 8,
	/* What may follow a loop without being further work: printing a result, say. */
	EPILOGUE_EVENTS = 8,
	/* The last window may be a single event long, so it takes two to cover the way out. */
	EXIT_WINDOWS = 2,
	/* How much larger than the earlier teeth of a saw the latest may be. */
	TOOTH_RATIO = 16,
};

/* Something that rose steadily until its loop ended. */
struct candidate {
	const struct gmt_series *series;
	const struct gmt_pile *pile; /* may be NULL */
	struct gmt_rise rise;
	double point_events;
	struct gmt_growth growth;
	bool may_be_noise; /* so a short rise means nothing */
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

/* Programs look at the first or the latest few of anything. Where a pile is one cohort, the latest
 * cannot be left out. */
static enum gmt_use use_of(const struct candidate *candidate, struct gmt_cohort blocks)
{
	const struct gmt_pile *pile = candidate->pile;
	uint64_t few = gmt_min(2, blocks.count / 4);
	if (blocks.reused > gmt_max(few, blocks.count / (pile->cohorts.count > 1 ? 32 : 8)))
		return pile->rereads >= FEWEST_PASSES ? GMT_USE_MEANWHILE : GMT_USE_AFTERWARDS;
	/* A library reads its memory in its own ways, and the host reads pinned memory. */
	bool is_data = gmt_kind_category(candidate->series->site->kind) == GMT_CATEGORY_LIVE;
	return pile->use_is_known && is_data ? GMT_USE_NEVER : GMT_USE_UNKNOWN;
}

static uint64_t loop_end(const struct gmt_series *series)
{
	return gmt_max(series->site->last_event, series->site->loop_last_event);
}

static double pause_events(const struct candidate *candidate)
{
	return gmt_rise_pause(&candidate->rise) * candidate->point_events;
}

/* A leak stops when its loop does. A cache that has filled stops while its loop goes on. */
static bool lasts_until(const struct candidate *candidate, uint64_t event)
{
	return (double)gmt_excess(event, candidate->growth.last_event) <= pause_events(candidate);
}

/* The survivors that are older than any block of the site's that was freed. */
static bool find_by_births(struct candidate *candidate)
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
	/* If only the oldest are in use, they are a base, or data that there was no time to finish.
	 */
	bool may_be_base = rise.has_base || first > rise.first ||
			   gmt_excess(series->events, loop_end(series)) <= series->events / 50;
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
	bool lasts = lasts_until(candidate, gmt_excess(loop_end(series), pile->longest_life));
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
	return blocks.count < FEWEST_PASSES ||
	       (site->allocations > 2 * blocks.count &&
		((double)gain < FEWEST_PASSES * mean ||
		 (double)blocks.bytes > (double)blocks.count * mean + (double)gain / 4));
}

/* What was never given back: for each of the first `windows`, the lowest floor from there on. */
static bool find_by_floors(struct candidate *candidate, size_t windows, bool is_gone)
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
		blocks.passes = candidate->series->is_handles ? site->allocations : site->bursts;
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
	return !follows_a_fall(&curve, rise.first, gain) &&
	       lasts_until(candidate, loop_end(candidate->series));
}

/* How a candidate lies in its run. */
struct standing {
	bool is_busy;	     /* its loop does more than allocate */
	bool is_long;	     /* it rose for a third of the run */
	bool is_in_old_loop; /* or its loop ran for that long */
	bool is_current;     /* little has happened since */
	bool has_passes;     /* enough of them, given the rest */
	double share;
};

static struct standing standing_of(const struct candidate *candidate)
{
	const struct gmt_series *series = candidate->series;
	const struct gmt_growth *growth = &candidate->growth;
	double events = (double)series->events;
	double length = (double)gmt_excess(growth->last_event, growth->first_event);
	double pass = length / (double)gmt_max(growth->passes - 1, 1);
	double tail = (double)gmt_excess(series->events, loop_end(series));
	struct standing standing = { .is_busy = pass >= BUSY_EVENTS, .share = length / events };
	standing.is_long = (length + length / (double)(candidate->rise.steps - 1)) * 3 >= events;
	standing.is_in_old_loop =
		candidate->pile && !candidate->may_be_noise &&
		gmt_excess(growth->last_event, candidate->pile->loop_first_event) >=
			series->events / 3;
	standing.is_current =
		tail <= EPILOGUE_EVENTS || tail <= events / 50 ||
		((standing.is_busy || tail <= 3 * pass) && tail * 3 <= length) ||
		(candidate->rise.longest_gap > 2 && lasts_until(candidate, series->events));
	standing.has_passes =
		growth->passes >= (series->is_handles ? MANY_HANDLES : MANY_PASSES) ||
		(standing.is_long && standing.is_busy && growth->passes > FEWEST_PASSES);
	return standing;
}

static enum gmt_trend weigh_unused(const struct candidate *candidate, struct standing is)
{
	const struct gmt_growth *growth = &candidate->growth;
	/* Data that is prepared for later looks the same, but is made in a short loop of its own.
	 */
	bool is_work = is.is_long || (is.is_in_old_loop && !growth->is_gone) ||
		       (is.is_busy && !candidate->may_be_noise && is.share >= 1.0 / 32 &&
			(candidate->series->has_ended || growth->is_gone));
	if (is.has_passes && is_work)
		return GMT_TREND_GROWING;
	bool is_suspect = is.is_long || (is.is_busy && is.has_passes && !candidate->may_be_noise);
	return is_suspect && is.is_current ? GMT_TREND_BRIEF : GMT_TREND_LEVEL;
}

static enum gmt_trend weigh_maybe_used(const struct candidate *candidate, struct standing is)
{
	const struct gmt_growth *growth = &candidate->growth;
	bool is_unknown = growth->use == GMT_USE_UNKNOWN;
	if (growth->is_gone && !is_unknown)
		return GMT_TREND_LEVEL;
	if (!is.is_current)
		return is_unknown && is.is_busy && is.share >= 0.5 ? GMT_TREND_STOPPED
								   : GMT_TREND_LEVEL;
	if (!is_unknown && growth->passes < MANY_PASSES)
		return GMT_TREND_LEVEL;
	if (is.has_passes && (is.is_long || (is.is_in_old_loop && !growth->is_gone)))
		return GMT_TREND_GROWING;
	bool is_suspect = is.is_long || (is.is_busy && is.has_passes && !candidate->may_be_noise);
	return is_unknown && is_suspect ? GMT_TREND_BRIEF : GMT_TREND_LEVEL;
}

/* Larger batches, a key-value cache and results that are joined up all replace one block. */
static enum gmt_trend weigh_replaced(struct candidate *candidate, struct standing is)
{
	const struct gmt_pile *pile = candidate->pile;
	const struct gmt_site *site = candidate->series->site;
	if (candidate->growth.is_gone || !is.is_long)
		return GMT_TREND_LEVEL;
	if (pile && pile->copies >= gmt_max(FEWEST_PASSES, candidate->rise.steps / 2)) {
		candidate->growth.passes = pile->copies / gmt_max(candidate->growth.count, 1);
		candidate->growth.use = pile->read ? GMT_USE_MEANWHILE : GMT_USE_NEVER;
		if (!pile->read)
			return GMT_TREND_GROWING;
	} else if (site->use_is_known) {
		return GMT_TREND_LEVEL;
	}
	return is.is_current && !site->tag.in_operation ? GMT_TREND_LARGER : GMT_TREND_LEVEL;
}

static bool is_tooth(const struct candidate *candidate)
{
	const struct gmt_pile *pile = candidate->pile;
	return pile && pile->other_bytes > candidate->growth.bytes / TOOTH_RATIO &&
	       (double)pile->other_event <=
		       (double)candidate->growth.first_event + candidate->point_events;
}

static enum gmt_trend weigh(struct candidate *candidate)
{
	const struct gmt_growth *growth = &candidate->growth;
	const struct gmt_rise *rise = &candidate->rise;
	enum gmt_kind kind = candidate->series->site->kind;
	/* Code is loaded lazily, and thread stacks grow, a few times in any run. */
	bool is_lazy = kind == GMT_KIND_MODULE || kind == GMT_KIND_LOCAL_MEMORY;
	if (growth->passes < FEWEST_PASSES || !growth->bytes || is_tooth(candidate) ||
	    (is_lazy && (rise->steps < MANY_STEPS || rise->is_slowing)))
		return GMT_TREND_LEVEL;

	struct standing is = standing_of(candidate);
	if (growth->is_replaced)
		return rise->is_slowing ? GMT_TREND_LEVEL : weigh_replaced(candidate, is);
	if (growth->use == GMT_USE_AFTERWARDS)
		return GMT_TREND_LEVEL;
	bool is_unused = growth->use == GMT_USE_NEVER;
	bool stands_on_base = rise->is_only_slower_than_base && growth->is_by_births && is_unused &&
			      is.is_long && growth->passes >= MANY_PASSES;
	if (rise->is_slowing && !stands_on_base)
		return growth->use != GMT_USE_MEANWHILE && is.is_long && is.is_current &&
				       rise->steps >= MANY_STEPS
			       ? GMT_TREND_SLOWING
			       : GMT_TREND_LEVEL;
	return is_unused ? weigh_unused(candidate, is) : weigh_maybe_used(candidate, is);
}

static struct gmt_growth whole_pile(const struct gmt_series *series, const struct gmt_pile *pile)
{
	struct gmt_cohort blocks = sum_all(pile);
	return (struct gmt_growth){
		.trend = blocks.bytes ? GMT_TREND_GROWING : GMT_TREND_LEVEL,
		.use = use_of(&(struct candidate){ .series = series, .pile = pile }, blocks),
		.bytes = blocks.bytes,
		.count = blocks.count,
		.passes = blocks.passes,
		.first_event = pile->first_event,
		.last_event = pile->last_event,
		.is_gone = pile->freed_event,
		.ran_out = pile->ran_out,
	};
}

static struct gmt_growth judge_live(const struct gmt_series *series)
{
	const struct gmt_pile *pile = series->live;
	struct candidate candidate = { .series = series, .pile = pile };
	bool is_data = gmt_kind_category(series->site->kind) != GMT_CATEGORY_CONTEXT;
	if ((pile && is_data && find_by_births(&candidate)) ||
	    find_by_floors(&candidate, series->site->floors.count, false)) {
		candidate.growth.trend = weigh(&candidate);
		return candidate.growth;
	}
	return (struct gmt_growth){ .trend = GMT_TREND_LEVEL };
}

/* The windows before a pile was dropped, or 0. With no record of that, only a fall on the way out
 * is looked at, and not one that a new tooth follows. */
static size_t windows_before_drop(const struct gmt_series *series)
{
	const struct gmt_pile *pile = series->dropped;
	const uint64_t *floors = series->site->floors.items;
	size_t count = series->site->floors.count;
	bool is_at_exit = pile && (series->events - pile->freed_event <=
				   gmt_max(EPILOGUE_EVENTS, series->events / 50));
	if (pile)
		return pile->use_is_known || is_at_exit
			       ? gmt_min(pile->freed_event / series->window_events, count)
			       : 0;
	for (size_t cut = EXIT_WINDOWS; cut > 0; cut--)
		if (floors[count - cut] < floors[count - cut - 1] / 2)
			return floors[count - 1] > floors[count - cut] ? 0 : count - cut;
	return series->site->bytes < floors[count - 1] / 2 ? count : 0;
}

static struct gmt_growth judge_dropped(const struct gmt_series *series)
{
	const struct gmt_pile *pile = series->dropped;
	struct candidate candidate = { .series = series, .pile = pile };
	if (pile && pile->ran_out) {
		struct gmt_growth growth = whole_pile(series, pile);
		if (growth.passes >= MANY_PASSES && growth.use != GMT_USE_AFTERWARDS)
			return growth;
	}
	/* "Not sure" is not said of memory that is gone. */
	if (!find_by_floors(&candidate, windows_before_drop(series), true) ||
	    weigh(&candidate) != GMT_TREND_GROWING)
		return (struct gmt_growth){ .trend = GMT_TREND_LEVEL };
	candidate.growth.trend = GMT_TREND_GROWING;
	return candidate.growth;
}

/* Handles that other work followed may be a pool. Their use cannot be watched. */
static struct gmt_growth judge_handles(const struct gmt_series *series)
{
	const struct gmt_site *site = series->site;
	bool are_left = series->is_handles && series->has_ended && site->kind == GMT_KIND_LIBRARY &&
			site->bytes && site->count >= MANY_HANDLES;
	return (struct gmt_growth){ .trend = are_left ? GMT_TREND_LEFT : GMT_TREND_LEVEL,
				    .bytes = site->bytes,
				    .count = site->count,
				    .passes = site->count };
}

struct gmt_growth gmt_growth_judge(const struct gmt_series *series)
{
	size_t windows = series->site->floors.count;
	if (!series->window_events || !series->events || windows > GMT_MAX_WINDOWS)
		return (struct gmt_growth){ .trend = GMT_TREND_LEVEL };
	struct gmt_growth live = judge_live(series);
	if (live.trend == GMT_TREND_GROWING || (windows <= EXIT_WINDOWS && !series->dropped))
		return live;
	struct gmt_growth dropped = judge_dropped(series);
	if (dropped.trend == GMT_TREND_GROWING)
		return dropped;
	return live.trend == GMT_TREND_LEVEL ? judge_handles(series) : live;
}
