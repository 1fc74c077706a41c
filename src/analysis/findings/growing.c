#include "analysis/findings/growing.h"

#include <inttypes.h>

#include "analysis/common/breakdown.h"
#include "analysis/common/garbage.h"
#include "analysis/common/growth.h"
#include "analysis/tips.h"
#include "base/map.h"
#include "base/units.h"

/* One line that leaks once for each of its callers has a site for each. */
enum { MANY_CALLERS = 16 };

enum matter { GROWTH, LEFT_AT_EXIT, SWEPT, GARBAGE, DOUBT, UNCOLLECTED };

/* The evidence on one matter from the sites of one line on one GPU. */
struct group {
	enum matter matter;
	uint32_t site;
	uint64_t largest_bytes;
	const char *reason;
	GMT_LIST(uint32_t) sites;
	uint64_t bytes;
	uint64_t count;
	uint64_t held_bytes;
	uint64_t survived_bytes;
	double bytes_per_second;
	struct group *next;
};

struct search {
	struct gmt_arena *arena;
	const struct gmt_snapshot *snapshot;
	struct gmt_map groups_by_key;
	struct group *groups;
};

static const char *const doubts[] = {
	[GMT_TREND_BURST] = "in one burst as the run ended, as set-up does",
	[GMT_TREND_BRIEF] =
		"until the run ended, but too briefly to tell a leak from a list being filled",
	[GMT_TREND_SLOWING] = "ever more slowly, as a cache does that is still filling",
	[GMT_TREND_STOPPED] = "until its loop ended, and much other work followed",
};

static uint64_t line_key(const struct search *search, const struct gmt_site *site)
{
	return gmt_hash_word(gmt_blame(search->snapshot, site->stack).key, site->device);
}

static struct group *add_evidence(struct search *search, enum matter matter,
				  const struct gmt_site *site, uint64_t bytes, uint64_t count)
{
	void **slot = gmt_map_slot(search->arena, &search->groups_by_key,
				   gmt_hash_word(line_key(search, site), matter));
	struct group *group = slot ? *slot : NULL;
	if (slot && !group && (group = *slot = gmt_arena_alloc(search->arena, 1, sizeof(*group)))) {
		*group = (struct group){ .matter = matter, .next = search->groups };
		search->groups = group;
	}
	uint32_t *index = group ? GMT_APPEND(search->arena, group->sites) : NULL;
	if (!index)
		return NULL;
	*index = (uint32_t)(site - search->snapshot->sites.items);
	if (bytes >= group->largest_bytes) {
		group->largest_bytes = bytes;
		group->site = *index;
	}
	group->bytes += bytes;
	group->count += count;
	group->held_bytes += site->bytes;
	return group;
}

static void add_doubt(struct search *search, const struct gmt_site *site, uint64_t bytes,
		      const char *reason)
{
	struct group *group = add_evidence(search, DOUBT, site, bytes, site->count);
	if (group && group->largest_bytes == bytes)
		group->reason = reason;
}

static struct gmt_series series_of(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	return (struct gmt_series){
		.floors = site->floors.items,
		.windows = site->floors.count,
		.window_events = snapshot->window_events,
		.events = snapshot->events,
		.occasions = site->occasions,
		.last_event = site->last_event,
		.loop_last_event = site->loop_last_event,
		.is_bounded = site->kind == GMT_KIND_MODULE || site->kind == GMT_KIND_LOCAL_MEMORY,
	};
}

static double rate_of(const struct gmt_snapshot *snapshot, const struct gmt_growth *growth)
{
	uint64_t ms = gmt_excess(snapshot->window_ms.items[growth->last_window],
				 snapshot->window_ms.items[growth->first_window]);
	return ms ? (double)growth->steady_bytes * 1000 / (double)ms : 0;
}

/* Where every free is the collector's, one burst is just a list that was dropped. */
static bool lags(const struct gmt_site *site, uint64_t fewest_collections)
{
	return site->allocations && site->collections >= fewest_collections &&
	       site->max_collected_bytes / 2 >= site->allocated_bytes / site->allocations &&
	       !gmt_same_text(site->held_as, "garbage");
}

/* True unless a full collection has shown most of a rise to `top` to be kept. A buffer that has
 * filled and holds goes on rising with what it drops, so a smaller share would not do. */
static bool dismiss_as_garbage(struct search *search, const struct gmt_site *site, uint64_t bytes,
			       uint64_t top)
{
	if (!gmt_garbage_lingers(search->snapshot, site))
		return false;
	uint64_t unproven = gmt_excess(top, gmt_garbage_survivors(search->snapshot, site));
	if (unproven <= bytes / 4)
		return false;

	bool was_freed = site->max_collected_bytes >= unproven / 2;
	if (was_freed && !lags(site, 2) && lags(site, 1) && site->bytes < unproven / 2) {
		add_evidence(search, GARBAGE, site, site->max_collected_bytes, 0);
	} else if (!was_freed || !lags(site, 2)) {
		struct group *group = add_evidence(search, UNCOLLECTED, site, bytes, site->count);
		if (group)
			group->survived_bytes += gmt_excess(bytes, unproven);
	}
	return true;
}

static void add_growth(struct search *search, const struct gmt_site *site, uint64_t bytes,
		       double rate)
{
	enum matter matter = gmt_same_text(site->held_as, "garbage") ? GARBAGE : GROWTH;
	struct group *group =
		add_evidence(search, matter, site, bytes, gmt_max(site->count, site->peak_count));
	if (group)
		group->bytes_per_second += rate;
}

static bool look_for_growth(struct search *search, const struct gmt_site *site)
{
	struct gmt_series series = series_of(search->snapshot, site);
	struct gmt_growth growth = gmt_growth_judge(&series);
	if (growth.trend == GMT_TREND_LEVEL)
		return false;
	/* The last window's floor lags behind. With nothing freed, the rest is growth too. */
	uint64_t rest =
		site->count == site->allocations
			? gmt_excess(site->bytes, site->floors.items[site->floors.count - 1])
			: 0;
	growth.bytes += rest;
	if (dismiss_as_garbage(search, site, growth.bytes,
			       site->floors.items[growth.last_window] + rest))
		return true;
	if (growth.trend == GMT_TREND_GROWING)
		add_growth(search, site, growth.bytes, rate_of(search->snapshot, &growth));
	else
		add_doubt(search, site, growth.bytes, doubts[growth.trend]);
	return growth.trend == GMT_TREND_GROWING;
}

struct line {
	GMT_LIST(const struct gmt_site *) sites;
	struct line *next;
};

static void judge_line(struct search *search, const struct line *line)
{
	uint64_t floors[GMT_MAX_WINDOWS] = { 0 };
	struct gmt_series sum = series_of(search->snapshot, line->sites.items[0]);
	sum.floors = floors;
	sum.occasions = 0;
	GMT_EACH(site, line->sites) {
		for (size_t i = 0; i < sum.windows; i++)
			floors[i] += (*site)->floors.items[i];
		sum.occasions += (*site)->occasions;
		sum.last_event = gmt_max(sum.last_event, (*site)->last_event);
	}
	sum.loop_last_event = sum.events;
	struct gmt_growth growth = gmt_growth_judge(&sum);
	if (growth.trend != GMT_TREND_GROWING)
		return;
	GMT_EACH(site, line->sites) {
		const uint64_t *own = (*site)->floors.items;
		uint64_t bytes = gmt_excess(own[sum.windows - 1], own[growth.first_window - 1]);
		if (!dismiss_as_garbage(search, *site, bytes, own[sum.windows - 1]))
			add_growth(search, *site, bytes,
				   rate_of(search->snapshot, &growth) / (double)line->sites.count);
	}
}

static void find_growth(struct search *search)
{
	struct gmt_map by_key = { 0 };
	struct line *lines = NULL;
	GMT_EACH(site, search->snapshot->sites) {
		if (!site->floors.count || look_for_growth(search, site) || site->in_piece ||
		    gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE)
			continue;
		void **slot = gmt_map_slot(search->arena, &by_key, line_key(search, site));
		struct line *line = slot ? *slot : NULL;
		if (slot && !line &&
		    (line = *slot = gmt_arena_alloc(search->arena, 1, sizeof(*line)))) {
			line->next = lines;
			lines = line;
		}
		const struct gmt_site **member =
			line ? GMT_APPEND(search->arena, line->sites) : NULL;
		if (member)
			*member = site;
	}
	for (; lines; lines = lines->next)
		if (lines->sites.count >= MANY_CALLERS)
			judge_line(search, lines);
}

/* A library that is linked statically lies inside the program, and only symbols give it away. */
static bool is_in_static_library(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	static const char *const prefixes[] = { "cublas",   "cudnn",	"cufft", "curand",
						"cusolver", "cusparse", "nccl" };
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, site->stack, &trace);
	for (size_t i = 0; i < trace.count && !trace.items[i]->file; i++)
		for (size_t j = 0; j < GMT_LENGTH(prefixes); j++)
			if (gmt_starts_with(trace.items[i]->function, prefixes[j]))
				return true;
	return false;
}

static void find_unfreed(struct search *search, const struct gmt_site *site)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	bool has_ended = snapshot->ending == GMT_ENDING_EXIT;
	if (!site->own || snapshot->process.language ||
	    !(site->swept_count || (has_ended && site->count)) ||
	    is_in_static_library(snapshot, site))
		return;
	if (site->swept_count)
		add_evidence(search, SWEPT, site, site->swept_bytes, site->swept_count);
	if (has_ended && site->count > site->static_count)
		add_evidence(search, LEFT_AT_EXIT, site,
			     gmt_excess(site->bytes, site->static_bytes),
			     site->count - site->static_count);
	if (has_ended && site->static_count)
		add_doubt(search, site, site->static_bytes, NULL);
}

static void find_gc_lag(struct search *search, const struct gmt_site *site)
{
	if (lags(site, 2))
		add_evidence(search, GARBAGE, site, site->max_collected_bytes, 0);
}

static void explain_growth(struct search *search, const struct group *group,
			   struct gmt_finding *finding)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	const struct gmt_site *site = &snapshot->sites.items[group->site];
	const char *what = gmt_breakdown_describe(search->arena, snapshot, site, group->count);
	bool is_counted = gmt_kind_category(site->kind) != GMT_CATEGORY_CONTEXT;
	if (is_counted && site->count == site->allocations && site->occasions > 1)
		finding->summary = gmt_arena_printf(search->arena,
						    "keeps %s more on every pass: %s in %s so far",
						    gmt_size(group->bytes / site->occasions).text,
						    gmt_size(group->bytes).text, what);
	else if (site->count || !is_counted)
		finding->summary =
			gmt_arena_printf(search->arena, "keeps growing: %s more so far, in %s",
					 gmt_size(group->bytes).text, what);
	else
		finding->summary = gmt_arena_printf(
			search->arena,
			"grew by %s while the program worked, and was let go only at its end",
			gmt_size(group->bytes).text);

	finding->fails = group->bytes >= GMT_FAILING_GROWTH_BYTES;
	finding->fix = gmt_fix_growth(snapshot, site);
	if (group->bytes_per_second <= 0)
		return;
	finding->bytes_per_second = group->bytes_per_second;
	struct gmt_breakdown breakdown = gmt_breakdown(snapshot, site->device);
	uint64_t capacity = snapshot->devices.items[site->device].capacity_bytes;
	if (capacity && site->kind != GMT_KIND_PINNED)
		finding->seconds_to_full =
			(double)gmt_excess(capacity,
					   breakdown.live_bytes + breakdown.context_bytes) /
			group->bytes_per_second;
}

static const char *explain_garbage(struct search *search, const struct group *group)
{
	const struct gmt_site *site = &search->snapshot->sites.items[group->site];
	if (gmt_same_text(site->held_as, "garbage"))
		return gmt_arena_printf(
			search->arena,
			"has left %s of garbage that the collector has not freed yet",
			gmt_size(group->bytes).text);
	return gmt_arena_printf(
		search->arena,
		"piles up as much as %s before the garbage collector frees it (%" PRIu64 " time%s)",
		gmt_size(group->bytes).text, site->collections, gmt_plural(site->collections));
}

static const char *explain_uncollected(struct search *search, const struct group *group)
{
	if (group->survived_bytes < GMT_FAILING_GROWTH_BYTES)
		return gmt_arena_printf(
			search->arena,
			"grew by %s, which may be garbage: no full collection has looked at it yet",
			gmt_size(group->bytes).text);
	return gmt_arena_printf(
		search->arena,
		"grew by %s, of which %s outlived a full collection; the rest may be garbage",
		gmt_size(group->bytes).text, gmt_size(group->survived_bytes).text);
}

static const char *explain_doubt(struct search *search, const struct group *group)
{
	struct gmt_amount size = gmt_size(group->bytes);
	if (!group->reason)
		return gmt_arena_printf(
			search->arena,
			"left %s to a static object's destructor, which runs after the "
			"CUDA runtime has shut down, where its free cannot be seen",
			size.text);
	if (group->held_bytes >= group->bytes)
		return gmt_arena_printf(search->arena, "grew by %s %s", size.text, group->reason);
	return gmt_arena_printf(search->arena, "grew by %s %s, and now holds %s", size.text,
				group->reason,
				group->held_bytes ? gmt_size(group->held_bytes).text : "nothing");
}

static void explain(struct search *search, const struct group *group, struct gmt_finding *finding)
{
	struct gmt_arena *arena = search->arena;
	struct gmt_amount size = gmt_size(group->bytes);
	const struct gmt_site *site = &search->snapshot->sites.items[group->site];
	const char *what = gmt_breakdown_describe(arena, search->snapshot, site, group->count);
	switch (group->matter) {
	case GROWTH:
		explain_growth(search, group, finding);
		break;
	case LEFT_AT_EXIT:
	case SWEPT:
		finding->fails = true;
		finding->summary = gmt_arena_printf(
			arena, "allocated %s in %s that %s", size.text, what,
			group->matter == SWEPT ? "only the context's destruction freed"
					       : "nothing freed");
		finding->fix =
			"free it on every path out, or give it to an owner whose destructor does";
		break;
	case GARBAGE:
		finding->summary = explain_garbage(search, group);
		finding->fix = gmt_fix_garbage(search->snapshot, site);
		break;
	case UNCOLLECTED:
		finding->summary = explain_uncollected(search, group);
		finding->fix = gmt_fix_uncollected(search->snapshot, site);
		break;
	case DOUBT:
		finding->summary = explain_doubt(search, group);
		break;
	}
}

static void conclude(struct search *search, const struct group *group, struct gmt_verdict *verdict)
{
	static const enum gmt_finding_kind kinds[] = {
		[GROWTH] = GMT_FINDING_GROWING,	    [LEFT_AT_EXIT] = GMT_FINDING_UNFREED,
		[SWEPT] = GMT_FINDING_UNFREED,	    [GARBAGE] = GMT_FINDING_GC_LAG,
		[DOUBT] = GMT_FINDING_INCONCLUSIVE, [UNCOLLECTED] = GMT_FINDING_INCONCLUSIVE,
	};
	bool is_trifle = group->bytes < GMT_FAILING_GROWTH_BYTES &&
			 (group->matter == GARBAGE || group->matter == UNCOLLECTED ||
			  (group->matter == DOUBT && group->reason));
	const struct gmt_site *site = &search->snapshot->sites.items[group->site];
	struct gmt_finding *finding =
		is_trifle ? NULL
			  : gmt_findings_add(search->arena, search->snapshot, verdict,
					     kinds[group->matter], site->stack);
	if (!finding)
		return;
	finding->bytes = group->bytes;
	finding->count = group->count;
	finding->device = site->device;
	finding->site = group->site;
	finding->sites.items = group->sites.items;
	finding->sites.count = group->sites.count;
	finding->held_by = site->held_by;
	explain(search, group, finding);
}

void gmt_leaks_find(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
		    struct gmt_verdict *verdict)
{
	struct search search = { .arena = arena, .snapshot = snapshot };
	find_growth(&search);
	GMT_EACH(site, snapshot->sites) {
		find_unfreed(&search, site);
		find_gc_lag(&search, site);
	}
	for (const struct group *group = search.groups; group; group = group->next)
		conclude(&search, group, verdict);
}
