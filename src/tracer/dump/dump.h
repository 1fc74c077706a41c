/* Copies the ledger into a snapshot. For one thread at a time. */
#pragma once

#include "tracer/ledger/blocks.h"

struct gmt_dump {
	struct gmt_arena *arena;
	struct gmt_snapshot snapshot;

	/* The ledger's side of what is in the snapshot, by the same indexes. */
	struct gmt_site_record **sites;
	struct gmt_callsite **pool_callsites;
	/* Every live block, segments included. */
	GMT_LIST(struct gmt_block) blocks;
	bool graphs_exist;
	uint32_t serial;
};

/* Adds the stack to the snapshot, and returns its index. */
uint32_t gmt_dump_stack(struct gmt_dump *dump, const struct gmt_callsite *callsite);

/* Takes the lock, only for the copying. False if memory ran out. */
bool gmt_dump_take(struct gmt_dump *dump, struct gmt_arena *arena, bool with_buffers);
