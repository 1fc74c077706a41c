/* What the report says of growth: the sentence, the evidence, and what would settle a doubt. */
#include <inttypes.h>

#include "analysis/findings/growing.h"

static const struct {
	const char *how;
	const char *settled_by;
} doubts[] = {
	[GMT_TREND_BRIEF] = { "and was still growing, but too briefly to tell a leak from a list "
			      "being filled",
			      "a longer run" },
	[GMT_TREND_SLOWING] = { "ever more slowly, like a cache that is still filling",
				"a longer run, in which a cache would level off" },
	[GMT_TREND_STOPPED] = { "until its loop ended, long before the run did",
				"running that loop for longer: a leak would grow with it" },
	[GMT_TREND_LARGER] = { "by being replaced with ever larger ones, as a key-value cache or a "
			       "growing batch is too",
			       "a run that goes on to a second request or epoch, when those start afresh" },
	[GMT_TREND_LEFT] = { "in handles that were never destroyed, and may be a pool",
			     "destroying them before exit" },
	[GMT_TREND_READ] = { "and is read as it grows, as a cache with a limit would be",
			     "a report at exit or from gpumemtrace dump, which reads its holder's limit" },
};

static bool is_counted(const struct gmt_site *site)
{
	return gmt_kind_category(site->kind) != GMT_CATEGORY_CONTEXT;
}

static const char *describe(struct gmt_search *search, const struct gmt_evidence *evidence)
{
	const char *library = gmt_growing_library(search->snapshot, evidence->site);
	return library ? library : gmt_evidence_describe(search, evidence);
}

static const char *age_and_use(struct gmt_search *search, const struct gmt_evidence *evidence)
{
	static const char *const uses[] = {
		[GMT_USE_UNKNOWN] = "; their use could not be watched",
		[GMT_USE_NEVER] = ", none used again",
		[GMT_USE_MEANWHILE] = ", still being read",
		[GMT_USE_AFTERWARDS] = ", used afterwards",
	};
	const struct gmt_growth *growth = &evidence->growth;
	struct gmt_arena *arena = search->arena;
	if (!is_counted(evidence->site))
		return gmt_arena_printf(arena, "it grew %" PRIu64 " times, until its loop ended",
					growth->passes);
	const char *blocks = gmt_evidence_describe(search, evidence);
	if (growth->is_replaced && growth->use == GMT_USE_UNKNOWN)
		return gmt_arena_printf(
			arena, "%s; whether each is a copy of the last is not known", blocks);
	if (growth->is_replaced)
		return gmt_arena_printf(arena, "%s, copied into a larger one %" PRIu64 " times%s",
					blocks, growth->passes,
					growth->use == GMT_USE_NEVER ? " and not otherwise used"
								     : ", and read");
	return gmt_arena_printf(arena, "%s from %" PRIu64 " different passes%s", blocks,
				growth->passes, uses[growth->use]);
}

static void give_evidence(struct gmt_search *search, const struct gmt_evidence *evidence,
			  struct gmt_finding *finding)
{
	const struct gmt_site *site = evidence->site;
	uint64_t full_bytes = gmt_growing_full_bytes(search->snapshot, site);
	finding->evidence = age_and_use(search, evidence);
	if (full_bytes && finding->kind->severity != GMT_SEVERITY_NONE)
		finding->evidence =
			gmt_arena_printf(search->arena, "%s; %s would take %s", finding->evidence,
					 site->limited_by, gmt_size(full_bytes).text);
	if (evidence->growth.is_by_births) {
		finding->first_event = evidence->growth.first_event;
		finding->last_event = evidence->growth.last_event;
	}
}

static const char *summarize(struct gmt_search *search, const struct gmt_evidence *evidence)
{
	const struct gmt_site *site = evidence->site;
	const struct gmt_growth *growth = &evidence->growth;
	struct gmt_amount size = gmt_size(evidence->bytes);
	if (growth->ran_out)
		return gmt_arena_printf(search->arena,
					"grew by %s until memory ran out, and was freed only then",
					size.text);
	if (growth->is_gone)
		return gmt_arena_printf(
			search->arena,
			"grew by %s for as long as its loop ran, and was freed only afterwards",
			size.text);
	if (is_counted(site) && growth->passes == site->bursts && !growth->is_replaced &&
	    growth->count == site->allocations)
		return gmt_arena_printf(search->arena,
					"keeps %s more on every pass: %s in %s so far",
					gmt_size(evidence->bytes / site->bursts).text, size.text,
					describe(search, evidence));
	return gmt_arena_printf(search->arena, "keeps growing: %s more so far, in %s", size.text,
				describe(search, evidence));
}

/* A plan or a graph may own tensors too, which then say less than it does. */
static struct gmt_evidence by_library(const struct gmt_snapshot *snapshot,
				      const struct gmt_evidence *evidence)
{
	struct gmt_evidence copy = *evidence;
	uint64_t bytes = 0;
	const struct gmt_site *named = NULL;
	GMT_EACH(index, evidence->sites) {
		const struct gmt_site *site = &snapshot->sites.items[*index];
		if (gmt_growing_library(snapshot, site)) {
			named = site;
			bytes += site->bytes;
		}
	}
	if (named && is_counted(evidence->site) && bytes >= evidence->bytes / 4)
		copy.site = named;
	return copy;
}

static void explain_leak(struct gmt_search *search, const struct gmt_evidence *found,
			 struct gmt_finding *finding)
{
	struct gmt_evidence chosen = by_library(search->snapshot, found);
	const struct gmt_evidence *evidence = &chosen;
	const struct gmt_snapshot *snapshot = search->snapshot;
	const struct gmt_site *site = evidence->site;
	finding->summary = summarize(search, evidence);
	finding->fix = gmt_growing_fix(search->arena, snapshot, site, &evidence->growth);
	give_evidence(search, evidence, finding);
	/* The census at a failure saw it while it was still there. */
	if (!site->held_as && snapshot->failures.count)
		finding->held_by = site->seen.holder;
	if (evidence->bytes_per_second <= 0)
		return;
	finding->reserve_per_second = evidence->reserve_per_second;
	finding->bytes_per_second = evidence->bytes_per_second + evidence->reserve_per_second;
	if (snapshot->devices.items[site->device].capacity_bytes && site->kind != GMT_KIND_PINNED)
		finding->seconds_to_full =
			(double)gmt_growing_room_bytes(snapshot, site) / finding->bytes_per_second;
}

static void explain_doubt(struct gmt_search *search, const struct gmt_evidence *evidence,
			  struct gmt_finding *finding)
{
	finding->summary =
		gmt_arena_printf(search->arena, "grew by %s %s", gmt_size(evidence->bytes).text,
				 doubts[evidence->growth.trend].how);
	finding->fix = gmt_arena_printf(search->arena, "this would be settled by %s",
					doubts[evidence->growth.trend].settled_by);
	give_evidence(search, evidence, finding);
}

static void explain_cache(struct gmt_search *search, const struct gmt_evidence *evidence,
			  struct gmt_finding *finding)
{
	const struct gmt_site *site = evidence->site;
	finding->summary = gmt_arena_printf(
		search->arena, "is still growing, but %s will stop it at about %s, which fits",
		site->limited_by, gmt_size(gmt_growing_full_bytes(search->snapshot, site)).text);
	give_evidence(search, evidence, finding);
}

static const struct gmt_finding_kind cache = { .name = "cache", .severity = GMT_SEVERITY_NONE };

const struct gmt_symptom gmt_symptom_leak = { &gmt_finding_growing, 0, explain_leak };
const struct gmt_symptom gmt_symptom_doubt = { &gmt_finding_inconclusive, GMT_MIB, explain_doubt };
const struct gmt_symptom gmt_symptom_cache = { &cache, 0, explain_cache };
