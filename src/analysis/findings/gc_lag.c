#include "analysis/findings/gc_lag.h"

#include <inttypes.h>

#include "analysis/common/garbage.h"
#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"

enum { FEWEST_STREAM_COLLECTIONS = 4 };

/* How many blocks are held, if those are the site's latest, as in a ring buffer. Otherwise 0. One
 * or two are just the variables of a loop. */
static uint64_t count_latest_held(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	uint64_t held = gmt_excess(site->count, site->garbage_count);
	if (!site->garbage_count || !site->reached_bytes || held <= 2)
		return 0;
	GMT_EACH(pile, snapshot->piles) {
		if (&snapshot->sites.items[pile->site] != site || pile->freed_event)
			continue;
		double garbage_share = (double)site->garbage_count / (double)site->count;
		double span = (double)gmt_excess(pile->last_event, pile->first_event);
		double before_held = (double)gmt_excess(site->reached_event, pile->first_event);
		return before_held > 0.75 * garbage_share * span ? held : 0;
	}
	return 0;
}

static void explain_ring(struct gmt_search *search, const struct gmt_site *site,
			 struct gmt_finding *finding)
{
	uint64_t held = site->held_by ? count_latest_held(search->snapshot, site) : 0;
	const char *fix = gmt_language_of(search->snapshot, site->stack)->fixes.dropped;
	if (!held)
		return;
	finding->evidence = gmt_arena_printf(
		search->arena,
		"only the latest %" PRIu64 " of %" PRIu64
		" are held (%s, such as %s); the garbage is the entries that were dropped",
		held, site->allocations, gmt_size(site->reached_bytes).text, site->held_by);
	if (fix)
		finding->fix = fix;
}

static void explain_garbage(struct gmt_search *search, const struct gmt_evidence *evidence,
			    struct gmt_finding *finding)
{
	const struct gmt_site *site = evidence->site;
	struct gmt_amount size = gmt_size(evidence->bytes);
	if (gmt_same_text(site->held_as, "garbage") ||
	    gmt_garbage_bytes(site) > site->max_collected_bytes)
		finding->summary = gmt_arena_printf(
			search->arena,
			"has left %s of garbage that the collector has not freed yet", size.text);
	else
		finding->summary = gmt_arena_printf(
			search->arena,
			"piles up as much as %s before the garbage collector frees it (%" PRIu64
			" time%s)",
			size.text, site->collections, gmt_plural(site->collections));
	finding->fix = gmt_language_of(search->snapshot, site->stack)->fixes.garbage;
	if (site->reach_is_known)
		finding->held_by = NULL;
	explain_ring(search, site, finding);
}

static void explain_uncollected(struct gmt_search *search, const struct gmt_evidence *evidence,
				struct gmt_finding *finding)
{
	struct gmt_amount size = gmt_size(evidence->bytes);
	if (evidence->site->reach_is_known && evidence->site->reached_bytes) {
		finding->summary = gmt_arena_printf(
			search->arena,
			"grew by %s, of which %s is held; a longer run would show whether that part grows",
			size.text, gmt_size(evidence->site->reached_bytes).text);
		return;
	}
	if (evidence->site->reach_is_known)
		finding->summary = gmt_arena_printf(
			search->arena,
			"grew by %s, which is garbage now, but outlived collections as it grew",
			size.text);
	else if (evidence->survived_bytes < GMT_FAILING_GROWTH_BYTES)
		finding->summary = gmt_arena_printf(
			search->arena,
			"grew by %s, which may be garbage: no full collection has checked it yet",
			size.text);
	else
		finding->summary = gmt_arena_printf(
			search->arena,
			"grew by %s, of which %s outlived a full collection; the rest may be garbage",
			size.text, gmt_size(evidence->survived_bytes).text);
	finding->fix = gmt_language_of(search->snapshot, evidence->site->stack)->fixes.uncollected;
}

static void explain_streams(struct gmt_search *search, const struct gmt_evidence *evidence,
			    struct gmt_finding *finding)
{
	finding->summary = gmt_arena_printf(
		search->arena,
		"made streams that took %s, which CUDA keeps for later ones even once they are collected",
		gmt_size(evidence->bytes).text);
	finding->fix = gmt_language_of(search->snapshot, evidence->site->stack)->fixes.streams;
}

static const struct gmt_symptom streams = { &gmt_finding_inconclusive, GMT_MIB, explain_streams };
static const struct gmt_symptom garbage = { &gmt_finding_gc_lag, GMT_MIB, explain_garbage };
static const struct gmt_symptom uncollected = { &gmt_finding_inconclusive, GMT_MIB,
						explain_uncollected };

/* Where every free is the collector's, one burst is just a list that was dropped. */
static bool lags(const struct gmt_site *site, uint64_t fewest_collections)
{
	return site->allocations && site->collections >= fewest_collections &&
	       site->max_collected_bytes / 2 >= site->allocated_bytes / site->allocations &&
	       !gmt_same_text(site->held_as, "garbage");
}

/* What a function kept until it returned is garbage too, and so is a ring's past. A ring holds only
 * its newest blocks, and garbage does not get through a collection. */
static bool is_plain_garbage(const struct gmt_site *site, const struct gmt_growth *growth,
			     uint64_t unproven)
{
	uint64_t early = growth->first_event + (growth->last_event - growth->first_event) / 8;
	if (!site->reach_is_known || gmt_garbage_bytes(site) < unproven / 2)
		return false;
	if (site->reached_bytes)
		return site->reached_event > early || site->reached_bytes < growth->bytes / 8;
	return site->outlived_bytes < site->garbage_bytes / 2 || site->collections;
}

/* True unless a full collection has shown most of the growth to be kept. A buffer that has filled
 * and holds goes on rising with what it drops, so a smaller share would not do. */
static bool may_be_uncollected(struct gmt_search *search, const struct gmt_site *site,
			       const struct gmt_growth *growth)
{
	uint64_t bytes = growth->bytes;
	uint64_t top = gmt_max(site->bytes, bytes);
	uint64_t unproven = gmt_excess(top, gmt_garbage_survivors(search->snapshot, site));
	if (unproven <= bytes / 4)
		return false;

	if (is_plain_garbage(site, growth, unproven))
		return true;

	bool was_freed = site->max_collected_bytes >= unproven / 2;
	if (was_freed && !lags(site, 2) && lags(site, 1) && site->bytes < unproven / 2) {
		gmt_evidence_add(search, &garbage, site, site->max_collected_bytes, 0);
	} else if (!growth->is_gone && (!was_freed || !lags(site, 2))) {
		struct gmt_evidence *evidence =
			gmt_evidence_add(search, &uncollected, site, bytes, site->count);
		if (evidence)
			evidence->survived_bytes += gmt_excess(bytes, unproven);
	}
	return true;
}

/* Their memory outlives them, so it proves nothing by surviving a collection. But it would have
 * been reused, and so they are kept if it goes on growing through several. */
static bool may_be_dropped_streams(struct gmt_search *search, const struct gmt_site *site,
				   const struct gmt_growth *growth)
{
	size_t collections = 0;
	GMT_EACH(events, search->snapshot->full_collections)
		collections += *events > growth->first_event && *events < growth->last_event;
	if (collections >= FEWEST_STREAM_COLLECTIONS)
		return false;
	gmt_evidence_add(search, &streams, site, growth->bytes, 0);
	return true;
}

bool gmt_gc_lag_claims(struct gmt_search *search, const struct gmt_site *site,
		       const struct gmt_growth *growth)
{
	const struct gmt_language_rules *language = gmt_language_of(search->snapshot, site->stack);
	if (language->fixes.streams && site->kind == GMT_KIND_STREAM)
		return may_be_dropped_streams(search, site, growth);
	if (language->frees_late)
		return may_be_uncollected(search, site, growth);
	bool was_collected = growth->is_gone && site->max_collected_bytes >= growth->bytes / 2;
	if (!was_collected && !gmt_same_text(site->held_as, "garbage"))
		return false;
	if (!lags(site, 2))
		gmt_evidence_add(search, &garbage, site, growth->bytes, growth->count);
	return true;
}

static bool is_judged(const struct gmt_search *search, const struct gmt_site *site)
{
	uint64_t key = gmt_evidence_key(search, site);
	for (const struct gmt_evidence *each = search->evidence; each; each = each->next)
		if ((each->symptom->kind->is_leak || each->symptom == &uncollected) &&
		    gmt_evidence_key(search, each->site) == key)
			return true;
	return false;
}

/* One block that was dropped is no lag, and shows in the table as garbage. */
static void find(struct gmt_search *search)
{
	GMT_EACH(site, search->snapshot->sites) {
		uint64_t left_bytes = site->garbage_count > 1 ? gmt_garbage_bytes(site) : 0;
		if (left_bytes > site->max_collected_bytes && !is_judged(search, site))
			gmt_evidence_add(search, &garbage, site, left_bytes, site->garbage_count);
		else if (lags(site, 2) || (left_bytes && !is_judged(search, site)))
			gmt_evidence_add(search, &garbage, site, site->max_collected_bytes, 0);
	}
}

static void describe(struct gmt_details *details, const struct gmt_snapshot *snapshot,
		     const struct gmt_finding *finding)
{
	uint32_t index = snapshot->sites.items[finding->site].pool;
	const struct gmt_pool *pool = index == GMT_NONE ? NULL : &snapshot->pools.items[index];
	const struct gmt_framework *framework = gmt_framework_of(pool);
	if (!pool || !framework->collects_at_limit)
		return;
	if (pool->limit_bytes)
		GMT_ADD_DETAIL(details, "limit", 0, "%s, from %s", gmt_size(pool->limit_bytes).text,
			       framework->limit_setting);
	else
		GMT_ADD_DETAIL(details, "limit", 0,
			       "none; set %s to have garbage collected at that size",
			       framework->limit_setting);
}

const struct gmt_finding_kind gmt_finding_gc_lag = {
	.name = "gc-lag",
	.tag = "GC LAG",
	.severity = GMT_SEVERITY_ADVICE,
	.find = find,
	.describe = describe,
};
