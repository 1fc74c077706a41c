/* Remembers things by a 64-bit hash of what identifies them. Nothing is ever removed, so reading
 * needs no lock. Each user starts its hashes from its own seed. */
#pragma once

#include "base/util.h"

enum gmt_intern_seed {
	GMT_INTERN_TEXT = 1,
	GMT_INTERN_NATIVE_STACK,
	GMT_INTERN_FRAME,
	GMT_INTERN_NODE,
	GMT_INTERN_CALLSITE,
	GMT_INTERN_TAG,
	GMT_INTERN_PREDICTION,
	GMT_INTERN_KERNEL_NAME,
	GMT_INTERN_LAYOUT,
	GMT_INTERN_RUNTIME_FUNCTION,
	GMT_INTERN_ALLOCATOR,
	GMT_INTERN_POOL,
	GMT_INTERN_JULIA_CODE,
};

static inline uint64_t gmt_intern_key(enum gmt_intern_seed seed, uint64_t word)
{
	return gmt_hash_word(gmt_hash_word(0, seed), word);
}

void *gmt_intern_get(uint64_t key);
size_t gmt_intern_count(void);

/* These need the lock. Putting a key again hides the earlier value. False if there is no room. */
bool gmt_intern_put(uint64_t key, void *value);

/* What the key has, or else a lasting copy of `value`, which it then has. NULL if there is no room.
 */
void *gmt_intern_copy(uint64_t key, const void *value, size_t bytes);

/* One lasting copy for each distinct text; NULL for NULL, and "?" if there is no room. */
const char *gmt_intern_text(const char *text);
