#include "tracer/ledger/frees.h"

#include <stdatomic.h>

#include "tracer/core/fork.h"

enum { REMEMBERED_FREES = 8192, RECEIPTS = 64 };

/* Frees are entered in order, so the present owner's is the last to write here. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side has its own cache line */
struct gmt_receipt {
	_Alignas(GMT_LINE_BYTES) atomic_bool is_claimed;

	_Alignas(GMT_LINE_BYTES) struct gmt_block taken;
	uint64_t count_before;
	bool is_remembered;
};

static struct gmt_past_free past_frees[REMEMBERED_FREES];
static uint64_t free_count;

static struct gmt_receipt receipts[RECEIPTS];
static __thread uint32_t own_receipt __attribute__((tls_model("initial-exec")));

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

/* A thread keeps to one until it meets another thread there. */
GMT_HOT struct gmt_receipt *gmt_receipt_claim(void)
{
	for (size_t tries = 0; tries < RECEIPTS; tries++) {
		struct gmt_receipt *receipt = &receipts[own_receipt];
		if (!atomic_exchange_explicit(&receipt->is_claimed, true, memory_order_acquire))
			return receipt;
		own_receipt = (own_receipt + 1) % RECEIPTS;
	}
	return NULL;
}

GMT_HOT void gmt_receipt_release(struct gmt_receipt *receipt)
{
	atomic_store_explicit(&receipt->is_claimed, false, memory_order_release);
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
	for (struct gmt_receipt *receipt = receipts; receipt < receipts + RECEIPTS; receipt++) {
		/* Most were never used, and their pages stay untouched. */
		if (receipt->is_claimed || receipt->taken.site)
			memset(receipt, 0, sizeof(*receipt));
	}
}
