#include "tracer/ledger/frees.h"

#include "tracer/core/fork.h"
#include "tracer/ledger/lanes.h"

enum { REMEMBERED_FREES = 8192 };

/* A lane is read in order, so its latest free is the last to write here. */
struct gmt_receipt {
	struct gmt_block taken;
	uint64_t count_before;
	bool is_remembered;
};

static struct gmt_past_free past_frees[REMEMBERED_FREES];
static uint64_t free_count;

static struct gmt_receipt receipts[GMT_MAX_LANES];

void gmt_frees_remember(uint64_t key, const struct gmt_block *block, struct gmt_callsite *callsite,
			bool swept)
{
	past_frees[free_count++ % REMEMBERED_FREES] =
		(struct gmt_past_free){ key, block->bytes, block->site->key.callsite, callsite,
					swept };
}

const struct gmt_past_free *gmt_frees_recall(uint64_t key)
{
	for (uint64_t age = 1; age <= gmt_min(free_count, REMEMBERED_FREES); age++) {
		const struct gmt_past_free *past =
			&past_frees[(free_count - age) % REMEMBERED_FREES];
		if (past->callsite && past->key == key)
			return past;
	}
	return NULL;
}

struct gmt_receipt *gmt_receipt_of(const struct gmt_lane *lane)
{
	return &receipts[lane->number];
}

void gmt_frees_enter(struct gmt_receipt *receipt, uint64_t address, struct gmt_callsite *callsite)
{
	struct gmt_block *taken = &receipt->taken;
	if (!gmt_blocks_take(GMT_SPACE_ADDRESS, address, taken))
		taken->site = NULL;
	receipt->count_before = free_count;
	receipt->is_remembered = taken->site && taken->references == 1;
	if (receipt->is_remembered)
		gmt_frees_remember(address, taken, callsite, false);
}

void gmt_frees_withdraw(const struct gmt_receipt *receipt, struct gmt_block *taken)
{
	*taken = receipt->taken;
	uint64_t age = free_count - receipt->count_before;
	if (!receipt->is_remembered || age > REMEMBERED_FREES)
		return;
	past_frees[receipt->count_before % REMEMBERED_FREES].callsite = NULL;
	/* Refusals in a row must not push out the frees that were made. */
	free_count -= age == 1;
}

GMT_AFTER_FORK(reset)
{
	free_count = 0;
	if (gmt_thread.lane)
		*gmt_receipt_of(gmt_thread.lane) = (struct gmt_receipt){ 0 };
}
