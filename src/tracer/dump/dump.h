/* Copies the ledger into a snapshot. For one thread at a time. */
#pragma once

#include "tracer/ledger/blocks.h"

struct gmt_collection {
	struct gmt_arena *arena;
	struct gmt_snapshot snapshot;

	/* The ledger's side of what is in the snapshot, by the same indexes. */
	struct gmt_account **accounts;
	struct gmt_origin **pool_origins;
	/* Every live block, segments included. */
	GMT_LIST(struct gmt_block) blocks;
	bool graphs_exist;
	uint32_t serial;
};

/* Takes the lock, only for the copying. False if memory ran out. */
bool gmt_collect(struct gmt_collection *collection, struct gmt_arena *arena, bool with_buffers);
