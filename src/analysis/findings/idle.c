/* Much memory that does not grow, and that nothing has used for most of the run. */
#include <inttypes.h>

#include "analysis/findings/evidence.h"
#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"

#define LEAST_BYTES (64 * GMT_MIB)

enum { LEAST_FRACTION = 20 };

static const struct gmt_symptom symptom;

static uint64_t idle_since(const struct gmt_snapshot *snapshot, const struct gmt_evidence *evidence)
{
	uint64_t event = 0;
	GMT_EACH(index, evidence->sites)
		event = gmt_max(event, snapshot->sites.items[*index].idle_event);
	return gmt_min(event, snapshot->events);
}

static const char *say_since(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			     uint64_t event)
{
	int percent = (int)(100 - 100.0 * (double)event / (double)gmt_max(snapshot->events, 1));
	uint64_t next_window = event / gmt_max(snapshot->window_events, 1) + 1;
	uint64_t ms = next_window < snapshot->window_ms.count
			      ? snapshot->window_ms.items[next_window]
			      : 0;
	const char *share = gmt_arena_printf(arena, "the last %d%% of the run's work", percent);
	return ms < 1000 ? share
			 : gmt_arena_printf(arena, "%s, which began %s in", share,
					    gmt_duration((double)ms / 1000).text);
}

static bool passes_through_file(const struct gmt_snapshot *snapshot, uint32_t stack,
				const char *end)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	for (size_t i = 0; i < trace.count; i++)
		if (gmt_ends_with(trace.items[i]->file, end))
			return true;
	return false;
}

static const char *fix_for(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			   const struct gmt_site *site)
{
	const struct gmt_language_rules *language = gmt_language_of(snapshot, site->stack);
	if (gmt_same_text(site->held_as, "garbage"))
		return language->fixes.garbage;
	for (size_t i = 0; gmt_frameworks[i]; i++)
		if (gmt_frameworks[i]->loader_file &&
		    passes_through_file(snapshot, site->stack, gmt_frameworks[i]->loader_file))
			return gmt_frameworks[i]->loader_fix;
	if (language->collect_call)
		return gmt_arena_printf(arena, "drop it after its last use, and call %s",
					language->collect_call);
	return snapshot->process.language ? "delete it after its last use, or keep it on the host"
					  : "free it after its last use";
}

static void explain(struct gmt_search *search, const struct gmt_evidence *evidence,
		    struct gmt_finding *finding)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	finding->summary = gmt_arena_printf(
		search->arena, "holds %s in %s that nothing used in %s",
		gmt_size(evidence->bytes).text, gmt_evidence_describe(search, evidence),
		say_since(search->arena, snapshot, idle_since(snapshot, evidence)));
	finding->fix = fix_for(search->arena, snapshot, evidence->site);
}

static const struct gmt_symptom symptom = { &gmt_finding_idle, LEAST_BYTES, explain };

/* Data that is being worked through has a part that is done with, which is no waste. So a part
 * counts only if it fell idle early. */
static bool is_left_over(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	return site->idle_bytes && gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE &&
	       (site->idle_bytes >= site->bytes - site->bytes / 10 ||
		(site->last_event <= snapshot->events / 2 &&
		 site->idle_event <= snapshot->events / 4)) &&
	       site->role != GMT_ROLE_WORKSPACE;
}

/* A leak is unused too, and is reported once. */
static bool *find_leaking_sites(const struct gmt_search *search)
{
	bool *leaks = gmt_arena_alloc(search->arena, search->snapshot->sites.count, sizeof(bool));
	for (const struct gmt_evidence *each = search->evidence; leaks && each; each = each->next) {
		GMT_EACH(index, each->sites)
			leaks[*index] |= each->symptom->kind->is_leak;
	}
	GMT_EACH(finding, search->verdict->findings) {
		GMT_EACH(index, finding->sites) {
			if (leaks && finding->kind->is_leak)
				leaks[*index] = true;
		}
	}
	return leaks;
}

/* What is a small share of the process is not worth a finding. */
static void drop_small(struct gmt_search *search)
{
	uint64_t least_bytes = gmt_breakdown_all(search->snapshot).live_bytes / LEAST_FRACTION;
	for (struct gmt_evidence *each = search->evidence; each; each = each->next)
		if (each->symptom == &symptom && each->bytes < least_bytes)
			each->bytes = 0;
}

static bool is_long_enough(const struct gmt_snapshot *snapshot)
{
	uint64_t blocks = 0;
	GMT_EACH(site, snapshot->sites)
		blocks += gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE ? site->count : 0;
	return gmt_run_shows_idleness(snapshot, blocks);
}

static void find(struct gmt_search *search)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	const bool *leaks = is_long_enough(snapshot) ? find_leaking_sites(search) : NULL;
	for (size_t i = 0; leaks && i < snapshot->sites.count; i++) {
		const struct gmt_site *site = &snapshot->sites.items[i];
		if (!leaks[i] && is_left_over(snapshot, site))
			gmt_evidence_add(search, &symptom, site, site->idle_bytes,
					 site->idle_count);
	}
	drop_small(search);
}

const struct gmt_finding_kind gmt_finding_idle = {
	.name = "idle",
	.tag = "IDLE",
	.severity = GMT_SEVERITY_ADVICE,
	.find = find,
};
