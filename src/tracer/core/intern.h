/* Remembers things by a 64-bit hash of what identifies them. Nothing is ever removed, so reading
 * needs no lock. Each user starts its hashes from its own seed. */
#pragma once

#include "base/util.h"

enum gmt_memo_seed {
	GMT_MEMO_TEXT = 1,
	GMT_MEMO_NATIVE_STACK,
	GMT_MEMO_FRAME,
	GMT_MEMO_NODE,
	GMT_MEMO_ORIGIN,
	GMT_MEMO_HABIT,
	GMT_MEMO_KERNEL_NAME,
	GMT_MEMO_RUNTIME_FUNCTION,
	GMT_MEMO_ALLOCATOR,
	GMT_MEMO_POOL,
	GMT_MEMO_JULIA_CODE,
};

static inline uint64_t gmt_memo_key(enum gmt_memo_seed seed, uint64_t word)
{
	return gmt_hash_word(gmt_hash_word(0, seed), word);
}

void *gmt_memo_get(uint64_t key);

/* These need the lock. Putting a key again hides the earlier value. False if there is no room. */
bool gmt_memo_put(uint64_t key, void *value);

/* One lasting copy for each distinct text; NULL for NULL, and "?" if there is no room. */
const char *gmt_memo_text(const char *text);
