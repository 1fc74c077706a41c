#include "analysis/findings/growing.h"

#include "analysis/common/growth.h"
#include "analysis/findings/gc_lag.h"
#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"

/* One line that leaks once for each of its callers has a site for each. */
enum { MANY_CALLERS = 16 };

static const char *const doubts[] = {
	[GMT_TREND_BURST] = "in one burst as the run ended, which looks like set-up",
	[GMT_TREND_BRIEF] =
		"until the run ended, but too briefly to tell a leak from a list being filled",
	[GMT_TREND_SLOWING] = "ever more slowly, like a cache that is still filling",
	[GMT_TREND_STOPPED] = "until its loop ended, long before the run did",
};

/* By the patterns that python/holders/ reports. */
static const struct {
	const char *pattern;
	const char *fix;
} holder_fixes[] = {
	{ "autograd",
	  "keep loss.item() or loss.detach() instead of the tensor, or use torch.no_grad()" },
	{ "cache", "give the cache a maxsize, or keep tensors out of its arguments and results" },
	{ "closure", "let the function capture only what it needs, and remove hooks when done" },
	{ "traceback",
	  "keep str(error) instead of the exception, whose traceback holds every local" },
	{ "view", "keep a .clone() or .copy() of the slice: a view holds on to the whole tensor" },
	{ "frame", "del the variable, or close the generator, once it has been used" },
	{ "attribute", "limit what the attribute accumulates, or move it to the CPU" },
};

static const char *fix_overhead(const struct gmt_site *site)
{
	if (site->kind == GMT_KIND_STREAM)
		return "destroy each stream after its last use, or reuse a few";
	if (site->kind == GMT_KIND_MODULE)
		return "load or compile each module once and reuse it, or unload it after use";
	if (site->kind == GMT_KIND_CONTEXT || site->kind == GMT_KIND_LOCAL_MEMORY)
		return "destroy each context after its last use, or use the primary one";
	if (gmt_starts_with(site->tag.label, "cuFFT"))
		return "reuse or destroy plans; in PyTorch, pad to a few lengths or lower "
		       "torch.backends.cuda.cufft_plan_cache.max_size";
	return "create the handle once and reuse it, or destroy it after use";
}

const char *gmt_growing_fix(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			    const struct gmt_site *site)
{
	for (size_t i = 0; i < GMT_LENGTH(holder_fixes); i++)
		if (gmt_same_text(site->held_as, holder_fixes[i].pattern))
			return holder_fixes[i].fix;
	if (gmt_kind_category(site->kind) == GMT_CATEGORY_CONTEXT)
		return fix_overhead(site);
	const struct gmt_language_rules *language = gmt_language_of(snapshot, site->stack);
	if (language->fixes.growth)
		return language->fixes.growth;

	const char *limit = "limit how many are kept";
	if (gmt_same_text(site->held_as, "list"))
		limit = "limit the list's length, as deque(maxlen=N) does";
	else if (gmt_same_text(site->held_as, "dict"))
		limit = "remove entries that are no longer needed";
	else if (!site->count)
		return "limit how many are kept; a report taken during the run names the holder";
	const char *copy =
		gmt_framework_of(site->pool == GMT_NONE ? NULL : &snapshot->pools.items[site->pool])
			->host_copy;
	return gmt_arena_printf(arena, "keep %s instead, or %s",
				copy ? copy : "a copy of it on the host", limit);
}

static void explain_growth(struct gmt_search *search, const struct gmt_evidence *evidence,
			   struct gmt_finding *finding)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	const struct gmt_site *site = evidence->site;
	const char *what = gmt_breakdown_describe(search->arena, snapshot, site, evidence->count);
	bool is_counted = gmt_kind_category(site->kind) != GMT_CATEGORY_CONTEXT;
	if (is_counted && site->count == site->allocations && site->bursts > 1)
		finding->summary = gmt_arena_printf(search->arena,
						    "keeps %s more on every pass: %s in %s so far",
						    gmt_size(evidence->bytes / site->bursts).text,
						    gmt_size(evidence->bytes).text, what);
	else if (site->count || !is_counted)
		finding->summary =
			gmt_arena_printf(search->arena, "keeps growing: %s more so far, in %s",
					 gmt_size(evidence->bytes).text, what);
	else
		finding->summary = gmt_arena_printf(
			search->arena,
			"grew by %s while the program worked, and was freed only at its end",
			gmt_size(evidence->bytes).text);

	finding->fix = gmt_growing_fix(search->arena, snapshot, site);
	if (evidence->bytes_per_second <= 0)
		return;
	finding->bytes_per_second = evidence->bytes_per_second;
	struct gmt_breakdown breakdown = gmt_breakdown(snapshot, site->device);
	uint64_t capacity = snapshot->devices.items[site->device].capacity_bytes;
	if (capacity && site->kind != GMT_KIND_PINNED)
		finding->seconds_to_full =
			(double)gmt_excess(capacity,
					   breakdown.live_bytes + breakdown.context_bytes) /
			evidence->bytes_per_second;
}

static void explain_doubt(struct gmt_search *search, const struct gmt_evidence *evidence,
			  struct gmt_finding *finding)
{
	finding->summary = gmt_arena_printf(search->arena, "grew by %s %s",
					    gmt_size(evidence->bytes).text, evidence->reason);
	if (evidence->held_bytes < evidence->bytes)
		finding->summary = gmt_arena_printf(
			search->arena, "%s, and now holds %s", finding->summary,
			evidence->held_bytes ? gmt_size(evidence->held_bytes).text : "nothing");
}

static const struct gmt_symptom steady_rise = { &gmt_finding_growing, 0, explain_growth };
static const struct gmt_symptom unclear_rise = { &gmt_finding_inconclusive, GMT_MIB,
						 explain_doubt };

static void add_doubt(struct gmt_search *search, const struct gmt_site *site, uint64_t bytes,
		      const char *reason)
{
	struct gmt_evidence *evidence =
		gmt_evidence_add(search, &unclear_rise, site, bytes, site->count);
	if (evidence && evidence->site == site)
		evidence->reason = reason;
}

static struct gmt_series series_of(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	return (struct gmt_series){
		.floors = site->floors.items,
		.windows = site->floors.count,
		.window_events = snapshot->window_events,
		.events = snapshot->events,
		.bursts = site->bursts,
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

static void add_growth(struct gmt_search *search, const struct gmt_site *site, uint64_t bytes,
		       double rate)
{
	const struct gmt_symptom *symptom =
		gmt_same_text(site->held_as, "garbage") ? &gmt_symptom_garbage : &steady_rise;
	struct gmt_evidence *evidence = gmt_evidence_add(search, symptom, site, bytes,
							 gmt_max(site->count, site->peak_count));
	if (evidence)
		evidence->bytes_per_second += rate;
}

static bool look_for_growth(struct gmt_search *search, const struct gmt_site *site)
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
	if (gmt_gc_lag_claims(search, site, growth.bytes,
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

static void judge_line(struct gmt_search *search, const struct line *line)
{
	uint64_t floors[GMT_MAX_WINDOWS] = { 0 };
	struct gmt_series sum = series_of(search->snapshot, line->sites.items[0]);
	sum.floors = floors;
	sum.bursts = 0;
	GMT_EACH(site, line->sites) {
		for (size_t i = 0; i < sum.windows; i++)
			floors[i] += (*site)->floors.items[i];
		sum.bursts += (*site)->bursts;
		sum.last_event = gmt_max(sum.last_event, (*site)->last_event);
	}
	sum.loop_last_event = sum.events;
	struct gmt_growth growth = gmt_growth_judge(&sum);
	if (growth.trend != GMT_TREND_GROWING)
		return;
	GMT_EACH(site, line->sites) {
		const uint64_t *own = (*site)->floors.items;
		uint64_t bytes = gmt_excess(own[sum.windows - 1], own[growth.first_window - 1]);
		if (!gmt_gc_lag_claims(search, *site, bytes, own[sum.windows - 1]))
			add_growth(search, *site, bytes,
				   rate_of(search->snapshot, &growth) / (double)line->sites.count);
	}
}

static void find(struct gmt_search *search)
{
	struct gmt_map by_key = { 0 };
	struct line *lines = NULL;
	GMT_EACH(site, search->snapshot->sites) {
		if (!site->floors.count || look_for_growth(search, site) ||
		    site->tag.in_operation || gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE)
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
}

const struct gmt_finding_kind gmt_finding_growing = {
	.name = "growing",
	.tag = "LEAK",
	.severity = GMT_SEVERITY_FAILING,
	.small_bytes = GMT_FAILING_GROWTH_BYTES,
	.is_leak = true,
	.find = find,
};
