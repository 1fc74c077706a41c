/* Remembers what was looked up under the lock, for threads that then need not take it. Each key has
 * one slot, which a later key may take over. */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

enum { GMT_MEMO_BITS = 10 };

struct gmt_memo_value {
	uint64_t first;
	uint64_t second;
};

/* A zeroed one is empty. */
struct gmt_memo {
	_Atomic uint64_t era;
	struct gmt_memo_slot {
		_Atomic uint64_t stamp; /* the era, and a count of writes that is odd during one */
		_Atomic uint64_t key;
		_Atomic uint64_t first;
		_Atomic uint64_t second;
	} slots[1 << GMT_MEMO_BITS];
};

/* Needs no lock. The key 0 is never found. */
bool gmt_memo_get(const struct gmt_memo *memo, uint64_t key, struct gmt_memo_value *value);

/* These need the lock. */
void gmt_memo_put(struct gmt_memo *memo, uint64_t key, struct gmt_memo_value value);
void gmt_memo_clear(struct gmt_memo *memo);
