/* Names a few chosen blocks as a report would, with no file, command or service thread. Never with
 * the lock held. */
#pragma once

#include "base/log.h"
#include "tracer/api/python.h"
#include "tracer/ledger/blocks.h"

struct gmt_listed_block {
	struct gmt_site_key key;
	uint64_t address;
	uint64_t bytes;
};

/* A row for each of the user's lines, with what holds the blocks. Those that a suppression matches
 * are left out. Fails if the suppressions cannot be read, or if the arena has failed. */
bool gmt_live_blocks_explain(struct gmt_arena *arena, const struct gmt_listed_block *blocks,
			     size_t count, gmt_api_visitor *visit, struct gmt_error *error);

/* A row for one block, which may be gone. */
void gmt_live_blocks_describe(struct gmt_arena *arena, const struct gmt_listed_block *block,
			      gmt_api_visitor *visit);
