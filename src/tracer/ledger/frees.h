/* The driver's latest frees. A second free can name the first, and one that went into the journal
 * before the driver refused it can be taken back. Needs the lock unless it says otherwise. */
#pragma once

#include "tracer/ledger/blocks.h"

struct gmt_past_free {
	uint64_t key;
	uint64_t bytes;
	struct gmt_callsite *allocation;
	struct gmt_callsite *callsite;
	bool swept;
};

/* `callsite` is the call that destroyed the context if `swept`. */
void gmt_frees_remember(uint64_t key, const struct gmt_block *block, struct gmt_callsite *callsite,
			bool swept);

/* The latest of this key among the last few thousand, or NULL. */
const struct gmt_past_free *gmt_frees_recall(uint64_t key);

/* A receipt keeps the block that a free took, for as long as the driver's answer is open. It is
 * not in the caller's frame, since any thread may enter the free, even after the call has ended.
 * Each lane of the journal has one, and finding it needs no lock. */
struct gmt_lane;
struct gmt_receipt *gmt_receipt_of(const struct gmt_lane *lane);

/* For the journal: takes the block at this address, and remembers the free as made. */
void gmt_frees_enter(struct gmt_receipt *receipt, uint64_t address, struct gmt_callsite *callsite);

/* Forgets that again. `taken` gets the block as gmt_blocks_take() gave it, or no site. */
void gmt_frees_withdraw(const struct gmt_receipt *receipt, struct gmt_block *taken);
