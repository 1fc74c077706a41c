/* What the growth rule needs to know of a site's blocks besides their total: how long they live,
 * whether old ones are read, and what became of those that were dropped together. A birth or a
 * death costs a few comparisons. The rest is worked out for a snapshot. Needs the lock unless it
 * says otherwise. */
#pragma once

#include "model/snapshot.h"

struct gmt_block;
struct gmt_site_record;

/* The blocks that a site frees between two of its allocations. */
struct gmt_clearing {
	struct gmt_cohort blocks;
	uint64_t first_event;
	uint64_t last_event;
	uint64_t freed_event;
	uint64_t rereads;
	uint32_t first_pass;
	uint32_t last_pass;
	bool has_unknown_use;
	bool ran_out;
};

/* Part of a site's record, and zero at first. */
struct gmt_lives {
	uint64_t first_event;
	uint64_t latest_bytes;
	uint64_t longest_life;
	uint64_t copies;

	/* One block that is followed until it goes, and so ends up being among the oldest. */
	const struct gmt_block *witness;
	uint64_t witness_event;
	uint64_t witness_used_event;
	uint32_t reread_pass;
	uint32_t rereads;
	bool is_clearing;
};

/* The same, apart, since most sites never touch it. */
struct gmt_clearings {
	struct gmt_clearing current;
	struct gmt_clearing largest;
	uint64_t other_passes;
	uint64_t latest_event;
};

/* After the site has counted the block's allocation, or its free. The block must not move. */
void gmt_piles_note_birth(struct gmt_block *block);
void gmt_piles_note_death(const struct gmt_block *block);
void gmt_piles_note_failure(void);

/* Adds the piles of the snapshot's latest site, whose record this is. */
void gmt_piles_export(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		      const struct gmt_site_record *record);

/* Fills in the live piles from copies of all live blocks. Does not need the lock. */
void gmt_piles_count(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		     const struct gmt_block *blocks, size_t count);
