#include "analysis/findings/growing.h"

#include "analysis/findings/gc_lag.h"

/* One line that leaks once for each of its callers has a site for each. */
enum { MANY_CALLERS = 16 };
enum { MOST_LAYERS = 256 };

/* What these gather is read as it grows, and belongs to one call that has not finished. */
static const char *const gatherers[] = {
	"/transformers/cache_utils.py",
	"/transformers/generation/",
	"/transformers/trainer_pt_utils.py",
	"/torch/optim/lbfgs.py",
};

bool gmt_growing_is_under(const struct gmt_snapshot *snapshot, const struct gmt_site *site,
			  const char *part)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, site->stack, &trace);
	for (size_t i = 0; i < trace.count; i++)
		if (gmt_contains(trace.items[i]->file, part) ||
		    gmt_contains(trace.items[i]->module, part))
			return true;
	return false;
}

/* An entry may have blocks from several lines. */
uint64_t gmt_growing_full_bytes(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	double bytes = 0;
	if (!site->limited_by || !site->held_entries)
		return 0;
	GMT_EACH(other, snapshot->sites) {
		if (other->device == site->device && other->held_entries == site->held_entries &&
		    gmt_same_text(other->limited_by, site->limited_by))
			bytes += (double)other->bytes;
	}
	bytes *= (double)site->limit_entries / (double)site->held_entries;
	return bytes < (double)INT64_MAX ? (uint64_t)bytes : INT64_MAX;
}

/* Reserve is taken too, unless its pool would give it back or hand it to this site. */
uint64_t gmt_growing_room_bytes(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	const struct gmt_device *device = &snapshot->devices.items[site->device];
	uint64_t room = gmt_excess(device->capacity_bytes, device->total_bytes);
	if (site->pool == GMT_NONE)
		return room;
	const struct gmt_pool *pool = &snapshot->pools.items[site->pool];
	if (pool->limit_bytes && pool->limit_bytes <= pool->reserved_bytes + room)
		room = gmt_excess(pool->limit_bytes, pool->reserved_bytes);
	return room +
	       (pool->kind == GMT_POOL_ARENA ? gmt_pool_reserve(pool) : pool->releasable_bytes);
}

static bool has_run_out(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	GMT_EACH(failure, snapshot->failures) {
		if (failure->device == site->device && failure->event >= site->last_event)
			return site->bytes >=
			       snapshot->devices.items[site->device].peak_live_bytes / 4;
	}
	return false;
}

static bool has_limit_that_fits(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	uint64_t full = gmt_growing_full_bytes(snapshot, site);
	/* A library's default was not chosen with this GPU in mind. */
	if (!full || has_run_out(snapshot, site) || gmt_same_text(site->held_as, "default"))
		return false;
	double filled = (double)site->held_entries / (double)gmt_max(site->limit_entries, 1);
	return !snapshot->devices.items[site->device].capacity_bytes ||
	       (double)full * (1 - filled) <= (double)gmt_growing_room_bytes(snapshot, site);
}

static size_t window_of(const struct gmt_snapshot *snapshot, uint64_t event)
{
	return gmt_min(event / snapshot->window_events, snapshot->window_ms.count - 1);
}

/* Those whose floors have fallen twice or more since they last allocated. */
static void list_draining_sites(struct gmt_search *search)
{
	GMT_EACH(site, search->snapshot->sites) {
		size_t falls = 0;
		for (size_t i = gmt_max(window_of(search->snapshot, site->last_event), 1);
		     i < site->floors.count; i++)
			falls += site->floors.items[i] < site->floors.items[i - 1];
		if (falls >= 2)
			GMT_PUSH(search->arena, search->draining, site);
	}
	search->has_draining = true;
}

/* A buffer that was filled on one line and is refilled from another only moves between them. */
static bool replaces_others(struct gmt_search *search, const struct gmt_site *site,
			    const struct gmt_growth *growth)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	if (!search->has_draining)
		list_draining_sites(search);
	size_t first = window_of(snapshot, growth->first_event) + 1;
	size_t last = window_of(snapshot, growth->last_event);
	size_t middle = (first + last) / 2;
	uint64_t fallen = 0;
	GMT_EACH(each, search->draining) {
		const struct gmt_site *other = *each;
		const uint64_t *floors = other->floors.items;
		if (last < first + 2 || other == site || other->device != site->device ||
		    other->kind != site->kind || !other->floors.count)
			continue;
		uint64_t early = gmt_excess(floors[first], floors[middle]);
		uint64_t late = gmt_excess(floors[middle], floors[last]);
		double size =
			(double)other->allocated_bytes / (double)gmt_max(other->allocations, 1);
		double ratio = size * (double)growth->count / (double)growth->bytes;
		if (early && late && other->last_event <= (first + 1) * snapshot->window_events &&
		    ratio > 0.5 && ratio < 2)
			fallen += early + late;
	}
	return fallen >= growth->bytes / 2 && fallen;
}

static bool is_gathered(const struct gmt_snapshot *snapshot, const struct gmt_site *site,
			const struct gmt_growth *growth)
{
	if (!growth->is_replaced && !growth->is_gone && growth->use != GMT_USE_MEANWHILE)
		return false;
	for (size_t i = 0; i < GMT_LENGTH(gatherers); i++)
		if (gmt_growing_is_under(snapshot, site, gatherers[i]))
			return true;
	return site->seen.kv_cache_bytes > site->seen.bytes / 2;
}

/* In a model that is written as plain functions, each layer looks like a pass. */
static bool may_be_one_forward_pass(const struct gmt_snapshot *snapshot,
				    const struct gmt_site *site, const struct gmt_growth *growth)
{
	return site->role == GMT_ROLE_ACTIVATIONS && !site->tag.in_operation &&
	       growth->passes <= MOST_LAYERS && (growth->is_gone || has_run_out(snapshot, site));
}

static double ms_at(const struct gmt_snapshot *snapshot, uint64_t event)
{
	size_t window = window_of(snapshot, event);
	uint64_t start = window * snapshot->window_events;
	bool is_last = window + 1 == snapshot->window_ms.count;
	uint64_t from_ms = snapshot->window_ms.items[window];
	uint64_t to_ms = is_last ? snapshot->last_event_ms : snapshot->window_ms.items[window + 1];
	uint64_t width = is_last ? gmt_excess(snapshot->events, start) : snapshot->window_events;
	return (double)from_ms + (double)gmt_excess(to_ms, from_ms) * (double)(event - start) /
					 (double)gmt_max(width, 1);
}

/* The reserve that the pile's blocks keep from being released, as far as the total grew by it. */
static uint64_t stranded_by(const struct gmt_snapshot *snapshot, const struct gmt_site *site,
			    const struct gmt_growth *growth)
{
	const struct gmt_device *device = &snapshot->devices.items[site->device];
	if (!device->total_highs.count || growth->is_gone)
		return 0;
	/* The line may have healthy blocks too, and those mostly come early. */
	double share = (double)growth->bytes / (double)site->bytes;
	uint64_t middle = growth->first_event / 2 + growth->last_event / 2;
	uint64_t rise =
		2 * gmt_excess(device->total_highs.items[window_of(snapshot, growth->last_event)],
			       device->total_highs.items[window_of(snapshot, middle)]);
	uint64_t bytes =
		gmt_min((uint64_t)(share * (double)gmt_min(site->stranded_bytes, INT64_MAX)),
			gmt_excess(rise, growth->bytes));
	return bytes >= growth->bytes / 2 ? bytes : 0;
}

static void add(struct gmt_search *search, const struct gmt_symptom *symptom,
		const struct gmt_site *site, const struct gmt_growth *growth)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	struct gmt_evidence *evidence =
		gmt_evidence_add(search, symptom, site, growth->bytes, growth->count);
	if (!evidence)
		return;
	struct gmt_growth before = evidence->sites.count > 1 ? evidence->growth : *growth;
	if (evidence->site == site)
		evidence->growth = *growth;
	evidence->growth.first_event = gmt_min(before.first_event, growth->first_event);
	evidence->growth.last_event = gmt_max(before.last_event, growth->last_event);
	evidence->growth.is_by_births = before.is_by_births && growth->is_by_births;

	/* From the first birth to the last is one pass less than it took. */
	double passes = (double)gmt_max(growth->passes, 2);
	double seconds =
		(ms_at(snapshot, growth->last_event) - ms_at(snapshot, growth->first_event)) /
		1000 * passes / (passes - 1);
	if (seconds > 0) {
		evidence->bytes_per_second += (double)growth->bytes / seconds;
		evidence->reserve_per_second +=
			(double)stranded_by(snapshot, site, growth) / seconds;
	}
}

/* Returns whether the site's growth has been accounted for, as a leak or as something else. */
static bool account_for(struct gmt_search *search, const struct gmt_site *site,
			struct gmt_growth growth)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	uint64_t peak_bytes = snapshot->devices.items[site->device].peak_live_bytes;
	/* An adapter may have moved some blocks to its pool's reserve since they were counted. */
	if (!growth.is_gone) {
		growth.bytes = gmt_min(growth.bytes, site->bytes);
		growth.count = gmt_min(growth.count, site->count);
	}
	if (growth.trend == GMT_TREND_LEVEL || !growth.bytes ||
	    (growth.ran_out && growth.bytes < peak_bytes / 4))
		return false;
	if ((site->workspace && site->workspace->is_high_water_mark) ||
	    is_gathered(snapshot, site, &growth) ||
	    may_be_one_forward_pass(snapshot, site, &growth) ||
	    replaces_others(search, site, &growth) || gmt_gc_lag_claims(search, site, &growth))
		return true;
	if (!growth.is_gone && has_limit_that_fits(snapshot, site)) {
		add(search, &gmt_symptom_cache, site, &growth);
		return true;
	}
	/* What is read as it grows is as likely a cache, until its holder has been looked at. */
	if (growth.trend == GMT_TREND_GROWING && growth.use == GMT_USE_MEANWHILE &&
	    growth.bytes >= gmt_symptom_doubt.least_bytes && !growth.is_gone &&
	    gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE && !site->held_as &&
	    gmt_same_text(snapshot->process.language, "python") && !has_run_out(snapshot, site))
		growth.trend = GMT_TREND_READ;
	add(search, growth.trend == GMT_TREND_GROWING ? &gmt_symptom_leak : &gmt_symptom_doubt,
	    site, &growth);
	return true;
}

static struct gmt_series series_of(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	bool is_handles = site->kind == GMT_KIND_STREAM ||
			  (site->kind == GMT_KIND_LIBRARY &&
			   GMT_ANY_OF(gmt_contains, site->tag.label, "Create", "Plan"));
	return (struct gmt_series){
		.site = site,
		.events = snapshot->events,
		.window_events = snapshot->window_events,
		.has_ended = snapshot->ending == GMT_ENDING_EXIT ||
			     snapshot->ending == GMT_ENDING_QUICK_EXIT,
		/* A framework makes its pools of streams and handles in bursts, and keeps them. */
		.is_handles = is_handles && !snapshot->process.language &&
			      !gmt_growing_is_under(snapshot, site, "libc10") &&
			      !gmt_growing_is_under(snapshot, site, "libtorch"),
	};
}

struct line {
	GMT_LIST(const struct gmt_site *) sites;
	struct line *next;
};

static void judge_line(struct gmt_search *search, const struct line *line)
{
	uint64_t floors[GMT_MAX_WINDOWS] = { 0 };
	struct gmt_site sum = { .kind = line->sites.items[0]->kind,
				.loop_last_event = search->snapshot->events,
				.floors = { floors, search->snapshot->window_ms.count } };
	GMT_EACH(site, line->sites) {
		for (size_t i = 0; i < sum.floors.count; i++)
			floors[i] += (*site)->floors.items[i];
		sum.bytes += (*site)->bytes;
		sum.count += (*site)->count;
		sum.bursts += (*site)->bursts;
		sum.allocations += (*site)->allocations;
		sum.allocated_bytes += (*site)->allocated_bytes;
		sum.last_event = gmt_max(sum.last_event, (*site)->last_event);
	}
	struct gmt_series series = series_of(search->snapshot, &sum);
	struct gmt_growth growth = gmt_growth_judge(&series);
	if (growth.trend != GMT_TREND_GROWING || growth.is_gone)
		return;
	size_t first = window_of(search->snapshot, growth.first_event);
	GMT_EACH(site, line->sites) {
		growth.bytes = gmt_excess((*site)->bytes, (*site)->floors.items[first]);
		growth.count = (*site)->count;
		account_for(search, *site, growth);
	}
}

/* A line whose growth is mostly understood needs no doubt beside that. */
static void drop_doubts(struct gmt_search *search)
{
	for (struct gmt_evidence *doubt = search->evidence; doubt; doubt = doubt->next) {
		if (doubt->symptom != &gmt_symptom_doubt)
			continue;
		const struct gmt_evidence *leak =
			gmt_evidence_get(search, &gmt_symptom_leak, doubt->site);
		const struct gmt_evidence *cache =
			gmt_evidence_get(search, &gmt_symptom_cache, doubt->site);
		if ((leak && leak->bytes >= doubt->bytes) ||
		    (cache && cache->bytes >= doubt->bytes))
			doubt->bytes = 0;
	}
}

static void find(struct gmt_search *search)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	const struct gmt_pile *(*piles)[2] =
		gmt_arena_alloc(search->arena, snapshot->sites.count, sizeof(*piles));
	if (!piles || !snapshot->window_ms.count)
		return;
	GMT_EACH(pile, snapshot->piles)
		piles[pile->site][pile->freed_event != 0] = pile;

	struct gmt_map by_key = { 0 };
	struct line *lines = NULL;
	GMT_EACH(site, snapshot->sites) {
		struct gmt_series series = series_of(snapshot, site);
		series.live = piles[site - snapshot->sites.items][0];
		series.dropped = piles[site - snapshot->sites.items][1];
		if (account_for(search, site, gmt_growth_judge(&series)) || !site->floors.count ||
		    series.live || site->tag.in_operation ||
		    gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE)
			continue;
		struct line *line = gmt_map_record(search->arena, &by_key,
						   gmt_evidence_key(search, site), sizeof(*line));
		if (!line || !GMT_PUSH(search->arena, line->sites, site))
			return;
		if (line->sites.count == MANY_CALLERS) {
			line->next = lines;
			lines = line;
		}
	}
	for (; lines; lines = lines->next)
		judge_line(search, lines);
	drop_doubts(search);
}

const struct gmt_finding_kind gmt_finding_growing = {
	.name = "growing",
	.tag = "LEAK",
	.severity = GMT_SEVERITY_FAILING,
	.small_bytes = GMT_FAILING_GROWTH_BYTES,
	.is_leak = true,
	.find = find,
};
