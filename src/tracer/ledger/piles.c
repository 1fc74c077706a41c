#include "tracer/ledger/piles.h"

#include "tracer/core/fork.h"
#include "tracer/ledger/block.h"
#include "tracer/ledger/sites.h"

enum {
	/* Fewer blocks or passes than this are no pile. */
	FEWEST = 4,
	/* A result is often the next pass's input. */
	OWN_PASSES = 2,
	/* Some sites make many passes in one step, so this share of a pile's life is its own too.
	 */
	OWN_SHARE = 16,
	/* The kernel that fills a block, and one that clears it first. */
	FILLING_EVENTS = 2,
	BITS_PER_BLOCK = 64,
};

static uint64_t failure_event;

void gmt_piles_note_failure(void)
{
	failure_event = gmt_clock_events();
}

/* How long after its birth a use still belongs to the work that made a block. */
static uint64_t own_events(const struct gmt_site *site, uint64_t site_event, uint64_t pile_event)
{
	uint64_t pace = gmt_excess(site->last_event, site_event) / gmt_max(site->bursts - 1, 1);
	return gmt_max(OWN_PASSES * pace + FILLING_EVENTS,
		       gmt_excess(site->last_event, pile_event) / OWN_SHARE);
}

static bool is_old(const struct gmt_block *block, const struct gmt_site *site)
{
	return (uint32_t)site->bursts - block->pass >= OWN_PASSES;
}

static bool is_reused(const struct gmt_block *block, const struct gmt_site *site, uint64_t own)
{
	return block->used_event > block->born_event + own ||
	       (block->used_event >= site->last_event && is_old(block, site));
}

static bool outranks(const struct gmt_clearing *one, const struct gmt_clearing *other)
{
	return one->ran_out != other->ran_out ? one->ran_out
					      : one->blocks.bytes >= other->blocks.bytes;
}

static uint64_t usual_passes(const struct gmt_clearing *clearing)
{
	return clearing->ran_out ? 0 : clearing->blocks.passes;
}

GMT_NOINLINE static void end_clearing(struct gmt_clearings *clearings)
{
	struct gmt_clearing *ended = &clearings->current;
	ended->blocks.passes =
		gmt_min(ended->blocks.count, (uint64_t)(ended->last_pass - ended->first_pass) + 1);
	/* A leak that was cleared after a failure begins again, and that is no usual pile. */
	if (ended->blocks.passes < FEWEST || (clearings->largest.ran_out && !ended->ran_out &&
					      ended->blocks.reused < ended->blocks.count / 2))
		return;
	bool is_largest = outranks(ended, &clearings->largest);
	clearings->other_passes = gmt_max(clearings->other_passes,
					  usual_passes(is_largest ? &clearings->largest : ended));
	clearings->latest_event = ended->first_event;
	if (is_largest)
		clearings->largest = *ended;
}

static void watch_witness(struct gmt_lives *lives, const struct gmt_site *site)
{
	const struct gmt_block *witness = lives->witness;
	if (lives->reread_pass == (uint32_t)site->bursts)
		return;
	lives->reread_pass = (uint32_t)site->bursts;
	lives->rereads += witness->used_event != lives->witness_used_event && is_old(witness, site);
	lives->witness_used_event = witness->used_event;
}

void gmt_piles_note_birth(struct gmt_block *block)
{
	struct gmt_site_record *site = block->site;
	struct gmt_lives *lives = &site->lives;
	block->pass = (uint32_t)site->facts.bursts;
	lives->latest_bytes = block->bytes;
	if (lives->is_clearing) {
		lives->is_clearing = false;
		end_clearing(&site->clearings);
	}
	if (!lives->witness) {
		lives->witness = block;
		lives->witness_event = block->born_event;
		lives->rereads = 0;
	} else if (site->facts.count >= FEWEST) {
		watch_witness(lives, &site->facts);
	}
}

GMT_NOINLINE static void add_to_clearing(struct gmt_site_record *site,
					 const struct gmt_block *block)
{
	struct gmt_lives *lives = &site->lives;
	struct gmt_clearing *clearing = &site->clearings.current;
	if (!lives->is_clearing)
		*clearing = (struct gmt_clearing){ .first_event = UINT64_MAX,
						   .rereads = lives->rereads };
	lives->is_clearing = true;
	clearing->blocks.count++;
	clearing->blocks.bytes += block->bytes;
	clearing->blocks.reused +=
		is_reused(block, &site->facts,
			  own_events(&site->facts, lives->first_event, lives->witness_event));
	clearing->has_unknown_use |= !gmt_use_is_known(block);
	if (block->born_event < clearing->first_event) {
		clearing->first_event = block->born_event;
		clearing->first_pass = block->pass;
	}
	if (block->born_event >= clearing->last_event) {
		clearing->last_event = block->born_event;
		clearing->last_pass = block->pass;
	}
	/* A few may go early, such as the last pass's temporaries, and a few late. */
	if (!(clearing->blocks.count & (clearing->blocks.count - 1))) {
		clearing->freed_event = site->history.ticks;
		clearing->ran_out = failure_event >= site->facts.last_event;
	}
}

void gmt_piles_note_death(const struct gmt_block *block)
{
	struct gmt_site_record *site = block->site;
	struct gmt_lives *lives = &site->lives;
	uint64_t latest = site->facts.last_event;
	lives->longest_life = gmt_max(lives->longest_life, gmt_excess(latest, block->born_event));
	/* Its last use was by the very kernel or copy that filled a larger one. */
	lives->copies += block->bytes < lives->latest_bytes && block->born_event < latest &&
			 block->used_event - latest <= 1;
	if (lives->witness == block)
		lives->witness = NULL;
	if (lives->is_clearing || (site->facts.count >= FEWEST - 1 && site->facts.bursts >= FEWEST))
		add_to_clearing(site, block);
}

static void export_dropped(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
			   struct gmt_pile pile, const struct gmt_clearings *clearings)
{
	const struct gmt_clearing *largest = &clearings->largest;
	pile.first_event = largest->first_event;
	pile.last_event = largest->last_event;
	pile.freed_event = largest->freed_event;
	pile.ran_out = largest->ran_out;
	pile.use_is_known = !largest->has_unknown_use;
	pile.rereads = largest->rereads;
	pile.other_passes = clearings->other_passes;
	pile.other_event = 0;
	if (GMT_PUSH(arena, pile.cohorts, largest->blocks))
		GMT_PUSH(arena, snapshot->piles, pile);
}

void gmt_piles_export(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		      const struct gmt_site_record *record)
{
	const struct gmt_lives *lives = &record->lives;
	const struct gmt_site *site = &record->facts;
	const struct gmt_site_record *loop = record->predecessor ? record->predecessor : record;
	if (!lives->latest_bytes || site->bursts < FEWEST)
		return;
	struct gmt_clearings clearings = record->clearings;
	if (lives->is_clearing)
		end_clearing(&clearings);

	struct gmt_pile pile = {
		.site = (uint32_t)snapshot->sites.count - 1,
		/* Until the blocks have been counted. */
		.first_event = lives->first_event,
		.use_is_known = true,
		.rereads = lives->rereads,
		.loop_first_event = gmt_min(loop->lives.first_event, lives->first_event),
		.longest_life = lives->longest_life,
		.copies = lives->copies,
		.other_passes = gmt_max(usual_passes(&clearings.largest), clearings.other_passes),
		.other_event = clearings.latest_event,
	};
	if (site->count >= FEWEST || (site->count && lives->copies >= FEWEST))
		GMT_PUSH(arena, snapshot->piles, pile);
	if (clearings.largest.blocks.count)
		export_dropped(arena, snapshot, pile, &clearings);
}

/* One live pile while its blocks are counted. */
struct tally {
	struct gmt_pile *pile;
	uint64_t site_event;
	uint64_t own_events;
	uint32_t first_pass;
	uint32_t last_pass;
	/* A bit for each pass. If the survivors are very sparse, for each few passes. */
	uint64_t *seen;
	uint64_t passes_per_bit;
	uint64_t bits;
};

static void measure_block(struct tally *tally, const struct gmt_block *block)
{
	struct gmt_pile *pile = tally->pile;
	if (block->born_event < pile->first_event) {
		pile->first_event = block->born_event;
		tally->first_pass = block->pass;
	}
	if (block->born_event >= pile->last_event) {
		pile->last_event = block->born_event;
		tally->last_pass = block->pass;
	}
}

static void make_room(struct gmt_arena *arena, struct tally *tally, const struct gmt_site *site)
{
	struct gmt_pile *pile = tally->pile;
	pile->first_event = gmt_min(pile->first_event, pile->last_event);
	uint64_t passes = (uint64_t)(tally->last_pass - tally->first_pass) + 1;
	size_t cohorts = passes < FEWEST ? 1
					 : gmt_min(pile->last_event - pile->first_event + 1,
						   GMT_MAX_WINDOWS);
	tally->own_events = own_events(site, tally->site_event, pile->first_event);
	/* Its fellows were in use for this long too, and were then freed. */
	if (pile->longest_life <= (pile->last_event - pile->first_event) / 4)
		tally->own_events += pile->longest_life;
	tally->bits = gmt_min(passes, BITS_PER_BLOCK * site->count);
	tally->passes_per_bit = (passes - 1) / tally->bits + 1;
	tally->seen = gmt_arena_alloc(arena, tally->bits / 64 + 1, sizeof(uint64_t));
	if (tally->seen && GMT_RESERVE(arena, pile->cohorts, cohorts))
		pile->cohorts.count = cohorts;
}

static void count_block(struct tally *tally, const struct gmt_block *block,
			const struct gmt_site *site)
{
	struct gmt_pile *pile = tally->pile;
	if (!pile->cohorts.count)
		return;
	struct gmt_cohort *cohort =
		&pile->cohorts
			 .items[(block->born_event - pile->first_event) / gmt_cohort_events(pile)];
	uint64_t bit = (block->pass - tally->first_pass) / tally->passes_per_bit % tally->bits;
	cohort->count++;
	cohort->bytes += block->bytes;
	cohort->passes += !(tally->seen[bit / 64] >> bit % 64 & 1);
	if (is_reused(block, site, tally->own_events)) {
		cohort->reused++;
		pile->reused_early += block->used_event < site->last_event;
	}
	tally->seen[bit / 64] |= UINT64_C(1) << bit % 64;
	pile->read += block->used_event > block->born_event + FILLING_EVENTS;
	pile->use_is_known &= gmt_use_is_known(block);
}

void gmt_piles_count(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		     const struct gmt_block *blocks, size_t count)
{
	const struct gmt_site *sites = snapshot->sites.items;
	struct tally *tallies =
		snapshot->piles.count
			? gmt_arena_alloc(arena, snapshot->sites.count, sizeof(*tallies))
			: NULL;
	if (!tallies)
		return;
	GMT_EACH(pile, snapshot->piles) {
		if (pile->freed_event)
			continue;
		tallies[pile->site] =
			(struct tally){ .pile = pile, .site_event = pile->first_event };
		pile->first_event = UINT64_MAX;
	}
	for (const struct gmt_block *block = blocks; block < blocks + count; block++) {
		uint32_t site = block->site->export_index;
		if (site != GMT_NONE && tallies[site].pile)
			measure_block(&tallies[site], block);
	}
	GMT_EACH(pile, snapshot->piles) {
		if (!pile->freed_event)
			make_room(arena, &tallies[pile->site], &sites[pile->site]);
	}
	for (const struct gmt_block *block = blocks; block < blocks + count; block++) {
		uint32_t site = block->site->export_index;
		if (site != GMT_NONE && tallies[site].pile)
			count_block(&tallies[site], block, &sites[site]);
	}
}

GMT_AFTER_FORK(reset)
{
	failure_event = 0;
}
