#include "tracer/core/memo.h"

/* An era is in the upper bits of a stamp. */
enum { COUNT_BITS = 24 };

static size_t place_of(uint64_t key)
{
	return gmt_hash_word(0, key) >> (64 - GMT_MEMO_BITS);
}

bool gmt_memo_get(const struct gmt_memo *memo, uint64_t key, struct gmt_memo_value *value)
{
	const struct gmt_memo_slot *slot = &memo->slots[place_of(key)];
	uint64_t stamp = slot->stamp;
	if (!key || slot->key != key || stamp % 2 || stamp >> COUNT_BITS != memo->era)
		return false;
	value->first = slot->first;
	value->second = slot->second;
	return slot->stamp == stamp;
}

void gmt_memo_put(struct gmt_memo *memo, uint64_t key, struct gmt_memo_value value)
{
	struct gmt_memo_slot *slot = &memo->slots[place_of(key)];
	uint64_t stamp = slot->stamp;
	slot->stamp = stamp | 1;
	atomic_store_explicit(&slot->key, key, memory_order_release);
	atomic_store_explicit(&slot->first, value.first, memory_order_release);
	atomic_store_explicit(&slot->second, value.second, memory_order_release);
	atomic_store_explicit(&slot->stamp,
			      memo->era << COUNT_BITS | (stamp + 2) % (1 << COUNT_BITS),
			      memory_order_release);
}

void gmt_memo_clear(struct gmt_memo *memo)
{
	memo->era++;
}
