#include "analysis/common/growth.h"

#include "analysis/common/age.h"

enum {
	MANY_PASSES = 16,
	MANY_HANDLES = 8,
	/* A loop with fewer events than this in each pass does little but allocate. */
	BUSY_EVENTS = 8,
	/* A pile that took less of the run than this share is part of starting up. */
	LEAST_SHARE = 32,
};

/* How a candidate lies in its run. */
struct standing {
	bool is_busy;	     /* its loop does more than allocate */
	bool is_long;	     /* it rose for a third of the run */
	bool is_in_old_loop; /* or its loop ran for that long */
	bool is_current;     /* little has happened since */
	bool has_passes;     /* enough of them, given the rest */
	double share;
};

static struct standing standing_of(const struct gmt_candidate *candidate)
{
	const struct gmt_series *series = candidate->series;
	const struct gmt_growth *growth = &candidate->growth;
	double events = (double)series->events;
	double length = (double)gmt_excess(growth->last_event, growth->first_event);
	double pass = length / (double)gmt_max(growth->passes - 1, 1);
	double tail = (double)gmt_excess(series->events, gmt_age_loop_end(series));
	struct standing standing = { .is_busy = pass >= BUSY_EVENTS, .share = length / events };
	standing.is_long = (length + length / (double)(candidate->rise.steps - 1)) * 3 >= events;
	standing.is_in_old_loop =
		candidate->pile && !candidate->may_be_noise && !growth->is_gone &&
		gmt_excess(growth->last_event, candidate->pile->loop_first_event) >=
			series->events / 3;
	standing.is_current =
		gmt_age_is_at_end(series, gmt_age_loop_end(series)) ||
		((standing.is_busy || tail <= 3 * pass) && tail * 3 <= length) ||
		(candidate->rise.longest_gap > 2 && gmt_age_lasts_until(candidate, series->events));
	standing.has_passes =
		growth->passes >=
			(series->is_handles && !growth->is_gone ? MANY_HANDLES : MANY_PASSES) ||
		(standing.is_long && standing.is_busy && growth->passes > GMT_FEWEST_PASSES);
	return standing;
}

/* What may yet turn out to be a leak. */
static enum gmt_trend doubt(const struct gmt_candidate *candidate, struct standing is)
{
	bool is_suspect = is.is_long || (is.is_busy && is.has_passes && !candidate->may_be_noise);
	return is_suspect && is.is_current ? GMT_TREND_BRIEF : GMT_TREND_LEVEL;
}

/* Data that is prepared for later looks the same, but is made in a short loop of its own. */
static enum gmt_trend weigh_unused(const struct gmt_candidate *candidate, struct standing is)
{
	bool had_its_chance = candidate->series->has_ended || candidate->growth.is_gone;
	bool is_work = is.is_long || is.is_in_old_loop ||
		       (had_its_chance && is.is_busy && is.share * LEAST_SHARE >= 1 &&
			!candidate->may_be_noise);
	return is.has_passes && is_work ? GMT_TREND_GROWING : doubt(candidate, is);
}

static bool is_unending(struct standing is)
{
	return is.has_passes && is.is_current && (is.is_long || is.is_in_old_loop);
}

static enum gmt_trend weigh_read(const struct gmt_candidate *candidate, struct standing is)
{
	return is_unending(is) && candidate->growth.passes >= MANY_PASSES &&
			       !candidate->growth.is_gone
		       ? GMT_TREND_GROWING
		       : GMT_TREND_LEVEL;
}

static enum gmt_trend weigh_unknown(const struct gmt_candidate *candidate, struct standing is)
{
	if (is_unending(is))
		return GMT_TREND_GROWING;
	return !is.is_current && is.is_busy && is.share >= 0.5 ? GMT_TREND_STOPPED
							       : doubt(candidate, is);
}

/* Larger batches, a key-value cache and results that are joined up all replace one block. */
static enum gmt_trend weigh_replaced(struct gmt_candidate *candidate, struct standing is)
{
	const struct gmt_pile *pile = candidate->pile;
	const struct gmt_site *site = candidate->series->site;
	if (candidate->growth.is_gone || !is.is_long)
		return GMT_TREND_LEVEL;
	if (pile && pile->copies >= gmt_max(GMT_FEWEST_PASSES, candidate->rise.steps / 2)) {
		candidate->growth.passes = pile->copies / gmt_max(candidate->growth.count, 1);
		candidate->growth.use = pile->read ? GMT_USE_MEANWHILE : GMT_USE_NEVER;
		if (!pile->read)
			return GMT_TREND_GROWING;
	} else if (site->use_is_known) {
		return GMT_TREND_LEVEL;
	}
	return is.is_current && !site->tag.in_operation ? GMT_TREND_LARGER : GMT_TREND_LEVEL;
}

static enum gmt_trend weigh(struct gmt_candidate *candidate)
{
	const struct gmt_growth *growth = &candidate->growth;
	const struct gmt_rise *rise = &candidate->rise;
	enum gmt_kind kind = candidate->series->site->kind;
	if (growth->use == GMT_USE_AFTERWARDS && !growth->is_replaced)
		return GMT_TREND_LEVEL;
	if (growth->ran_out)
		return growth->passes >= MANY_PASSES ? GMT_TREND_GROWING : GMT_TREND_LEVEL;
	/* Code is loaded lazily, and thread stacks grow, a few times in any run. */
	if ((kind == GMT_KIND_MODULE || kind == GMT_KIND_LOCAL_MEMORY) &&
	    (rise->steps < GMT_MANY_STEPS || rise->is_slowing))
		return GMT_TREND_LEVEL;

	struct standing is = standing_of(candidate);
	bool stands_on_base = rise->is_only_slower_than_base && growth->is_by_births &&
			      growth->use == GMT_USE_NEVER && is.is_long &&
			      growth->passes >= MANY_PASSES;
	if (rise->is_slowing && !stands_on_base)
		return growth->use != GMT_USE_MEANWHILE && !growth->is_replaced && is.is_long &&
				       is.is_current && rise->steps >= GMT_MANY_STEPS
			       ? GMT_TREND_SLOWING
			       : GMT_TREND_LEVEL;
	if (growth->is_replaced)
		return weigh_replaced(candidate, is);
	if (growth->use == GMT_USE_UNKNOWN)
		return weigh_unknown(candidate, is);
	return growth->use == GMT_USE_NEVER ? weigh_unused(candidate, is)
					    : weigh_read(candidate, is);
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
	struct gmt_candidate live;
	struct gmt_candidate dropped;
	if (!series->window_events || !series->events ||
	    series->site->floors.count > GMT_MAX_WINDOWS)
		return (struct gmt_growth){ .trend = GMT_TREND_LEVEL };
	if (gmt_age_find_live(series, &live))
		live.growth.trend = weigh(&live);
	if (live.growth.trend != GMT_TREND_GROWING && gmt_age_find_dropped(series, &dropped)) {
		dropped.growth.trend = weigh(&dropped);
		/* "Not sure" is not said of memory that is gone. */
		if (dropped.growth.trend == GMT_TREND_GROWING)
			return dropped.growth;
	}
	return live.growth.trend == GMT_TREND_LEVEL ? judge_handles(series) : live.growth;
}
