/* Copies the ledger into a snapshot. For one thread at a time. */
#pragma once

#include "tracer/ledger/blocks.h"

struct gmt_site_reference {
	const struct gmt_site_record *site;
	uint32_t *index;
};

struct gmt_dump {
	struct gmt_arena *arena;
	struct gmt_snapshot snapshot;

	/* The ledger's side of what is in the snapshot, by the same indexes. */
	struct gmt_site_record **sites;
	struct gmt_callsite **pool_callsites;
	/* Every live block, segments included. */
	GMT_LIST(struct gmt_block) blocks;
	/* Indexes of sites that are filled in once the sites have them. */
	GMT_LIST(struct gmt_site_reference) references;
	bool graphs_exist;
	uint32_t serial;
};

/* Adds the stack to the snapshot, and returns its index. */
uint32_t gmt_dump_stack(struct gmt_dump *dump, const struct gmt_callsite *callsite);

/* Has the site put in the snapshot, and its index then stored. For what is copied before them. */
static inline void gmt_dump_refer(struct gmt_dump *dump, struct gmt_site_record *site,
				  uint32_t *index)
{
	site->wanted_by = dump->serial;
	GMT_PUSH(dump->arena, dump->references, (struct gmt_site_reference){ site, index });
}

/* The snapshot is of one moment, though a thread that wants the lock soon gets it. False if memory
 * ran out. */
bool gmt_dump_take(struct gmt_dump *dump, struct gmt_arena *arena, bool with_buffers);
