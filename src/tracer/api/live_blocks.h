/* Names a few chosen blocks as a report would, with no file, command or service thread. Never with
 * the lock held. */
#pragma once

#include "base/log.h"
#include "tracer/api/python.h"
#include "tracer/ledger/blocks.h"

struct gmt_leftover {
	struct gmt_account_key key;
	uint64_t address;
	uint64_t bytes;
};

/* A row for each of the user's lines, with what holds the blocks. Those that a suppression matches
 * are left out. Fails if the suppressions cannot be read, or if the arena has failed. */
bool gmt_leftovers_explain(struct gmt_arena *arena, const struct gmt_leftover *leftovers,
			   size_t count, gmt_inquiry_visitor *visit, struct gmt_error *error);

/* A row for one block, which may be gone. */
void gmt_leftovers_describe(struct gmt_arena *arena, const struct gmt_leftover *leftover,
			    gmt_inquiry_visitor *visit);
