/* Reserve that piles up: a leak if it cannot be released, and otherwise creep. */
#include <inttypes.h>

#include "analysis/findings/finding.h"
#include "analysis/frameworks/table.h"

#define LEAST_CREEP_BYTES (256 * GMT_MIB)

enum { LEAST_FAILURES = 3, LEAST_STEPS = 8, LEAST_GRAPHS = 16 };

/* Entries of the snapshot's reserves, added up. */
struct pile {
	const struct gmt_reserve *largest;
	uint64_t bytes;
	uint64_t steps; /* of the entry with the most, since one pass may add to each */
	uint64_t first_event;
	uint64_t last_event;
	struct pile *next;

	/* What says why a cache did not serve. */
	uint64_t rising_bytes;
	uint64_t level_bytes;
	uint64_t dead_stream_bytes;
	uint64_t all_steps;
};

static void add_to_pile(struct gmt_search *search, struct gmt_map *by_key, struct pile **piles,
			uint64_t key, const struct gmt_reserve *reserve)
{
	struct pile *pile = gmt_map_record(search->arena, by_key, key, sizeof(*pile));
	if (!pile)
		return;
	if (!pile->largest) {
		*pile = (struct pile){ .largest = reserve,
				       .first_event = UINT64_MAX,
				       .next = *piles };
		*piles = pile;
	}
	if (reserve->bytes > pile->largest->bytes)
		pile->largest = reserve;
	pile->bytes += reserve->bytes;
	pile->steps = gmt_max(pile->steps, reserve->steps);
	pile->all_steps += reserve->steps;
	pile->first_event = gmt_min(pile->first_event, reserve->first_event);
	pile->last_event = gmt_max(pile->last_event, reserve->last_event);
	if (reserve->hold == GMT_HOLD_DEAD_STREAM)
		pile->dead_stream_bytes += reserve->bytes;
	else if (reserve->last_bytes > reserve->first_bytes)
		pile->rising_bytes += reserve->bytes;
	else if (reserve->steps > 1)
		pile->level_bytes += reserve->bytes;
}

static struct gmt_finding *add_finding(struct gmt_search *search,
				       const struct gmt_finding_kind *kind, const struct pile *pile,
				       uint64_t bytes)
{
	struct gmt_finding *finding =
		gmt_findings_add(search->arena, search->snapshot, search->verdict, kind,
				 pile->largest->stack, bytes);
	if (finding) {
		finding->device = search->snapshot->pools.items[pile->largest->pool].device;
		finding->count = pile->steps;
	}
	return finding;
}

/* Graphs and pools that are made at start-up and then used have a limit. */
static bool has_no_limit(const struct gmt_snapshot *snapshot, const struct pile *pile)
{
	if (pile->largest->hold == GMT_HOLD_FAILED_CAPTURE)
		return pile->steps >= LEAST_FAILURES;
	bool spans_the_run = pile->first_event <= snapshot->events / 2 &&
			     pile->last_event >= snapshot->events - snapshot->events / 5;
	if (pile->largest->hold == GMT_HOLD_GRAPH)
		return spans_the_run && pile->steps >= LEAST_GRAPHS &&
		       snapshot->superseded_graphs >= LEAST_GRAPHS - 1;
	return spans_the_run && pile->steps >= LEAST_STEPS;
}

static void report_leak(struct gmt_search *search, const struct pile *pile)
{
	static const struct {
		const char *cause;
		const char *fix;
	} words[] = {
		[GMT_HOLD_GRAPH] = { "the pools of CUDA graphs that are not replayed again",
				     "delete each graph that is done with, or give all of them one "
				     "pool with torch.cuda.graph(graph, pool=...)" },
		[GMT_HOLD_PRIVATE_POOL] = { "private pools that are still alive",
					    "use one torch.cuda.MemPool again and again" },
		[GMT_HOLD_FAILED_CAPTURE] = { "the private pools of graph captures that failed",
					      "do not try a failed capture again, or take out of it "
					      "what made it fail, such as .item()" },
	};
	struct gmt_finding *finding = add_finding(search, &gmt_finding_growing, pile, pile->bytes);
	if (!finding)
		return;
	finding->summary = gmt_arena_printf(search->arena,
					    "has added %s of reserve in %" PRIu64
					    " steps, and emptying the cache releases none "
					    "of it: it is in %s",
					    gmt_size(pile->bytes).text, pile->steps,
					    words[pile->largest->hold].cause);
	finding->fix = words[pile->largest->hold].fix;
}

static void explain_creep(struct gmt_arena *arena, const struct gmt_pool *pool,
			  const struct pile *pile, const char **cause, const char **fix)
{
	const char *setting = pool->is_paged ? NULL : gmt_framework_of(pool)->defragment_setting;
	*fix = "make a few streams once, and use them again and again";
	if (pile->dead_stream_bytes > gmt_max(pile->rising_bytes, pile->level_bytes)) {
		*cause = "each stream has its own free lists, which stay when it is destroyed";
	} else if (pile->level_bytes > pile->rising_bytes) {
		*cause = "cached blocks that were large enough were passed over, as they are when "
			 "the work moves from stream to stream";
	} else {
		*cause = "requests kept getting larger, so the cached blocks were too small";
		*fix = setting ? gmt_arena_printf(arena, "set %s, or run the largest size first",
						  setting)
			       : "run the largest size first, so that its blocks serve the rest";
	}
}

static void report_creep(struct gmt_search *search, const struct pile *pile)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	const struct gmt_pool *pool = &snapshot->pools.items[pile->largest->pool];
	uint64_t peak_bytes = snapshot->devices.items[pool->device].peak_live_bytes;
	uint64_t bytes = gmt_min(gmt_min(pile->bytes, pool->releasable_bytes),
				 gmt_excess(pool->live_bytes + pool->releasable_bytes, peak_bytes));
	if (bytes < gmt_max(LEAST_CREEP_BYTES, peak_bytes / 2) || pile->all_steps < LEAST_STEPS ||
	    pile->last_event - pile->first_event < snapshot->events / 4)
		return;
	struct gmt_finding *finding = add_finding(search, &gmt_finding_reserve_creep, pile, bytes);
	const char *cause;
	if (!finding)
		return;
	explain_creep(search->arena, pool, pile, &cause, &finding->fix);
	finding->summary = gmt_arena_printf(
		search->arena, "has grown the pool to %s, though no more than %s was ever live: %s",
		gmt_size(pool->reserved_bytes).text, gmt_size(peak_bytes).text, cause);
}

static bool is_releasable(const struct gmt_reserve *reserve)
{
	return reserve->hold <= GMT_HOLD_DEAD_STREAM;
}

/* Creep is a property of a whole pool, and a leak is that of a line. */
static void find(struct gmt_search *search)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	struct gmt_map by_key = { 0 };
	struct pile *piles = NULL;
	GMT_EACH(reserve, snapshot->reserves) {
		uint64_t key = gmt_hash_word(0, reserve->pool);
		if (!is_releasable(reserve))
			key = gmt_hash_word(gmt_hash_word(key + 1, reserve->hold),
					    gmt_blame(snapshot, reserve->stack).key);
		add_to_pile(search, &by_key, &piles, key, reserve);
	}
	for (const struct pile *pile = piles; pile; pile = pile->next) {
		if (is_releasable(pile->largest))
			report_creep(search, pile);
		else if (has_no_limit(snapshot, pile))
			report_leak(search, pile);
	}
}

const struct gmt_finding_kind gmt_finding_reserve_creep = {
	.name = "reserve-creep",
	.tag = "CREEP",
	.severity = GMT_SEVERITY_ADVICE,
	.find = find,
};
