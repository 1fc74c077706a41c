/* The addresses that work names, as entries of the journal.
 *
 * Looking one up takes several cache lines, all cold at the next launch. So a hook only copies the
 * words that may be addresses. */
#pragma once

#include "tracer/ledger/entries.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/use.h"

/* A kernel's parameters take at most 32,764 bytes. */
enum { GMT_MAX_NAMED_WORDS = GMT_MAX_ENTRY_WORDS - 1 };

/* Room for this many words, which gmt_namings_end() then takes. It has no lane, and the loss is
 * noted, if there is none. Both keep errno, and are not for a thread that holds the lock. */
GMT_INLINE struct gmt_writing gmt_namings_begin(size_t most_words, bool is_launch)
{
	struct gmt_writing writing = gmt_lane_begin(1 + most_words, gmt_journal_enter);
	if (GMT_SELDOM(!writing.lane)) {
		if (is_launch)
			gmt_journal_launched();
		gmt_use_miss(gmt_clock_present());
	}
	return writing;
}

static inline uint64_t *gmt_namings_room(struct gmt_writing writing)
{
	return (uint64_t *)writing.entry + 1;
}

/* Returns true when gmt_journal_enter() has become worth calling. */
GMT_INLINE bool gmt_namings_end(struct gmt_writing writing, enum gmt_naming naming, bool is_launch,
				const uint64_t *end)
{
	size_t words = (size_t)(end - (const uint64_t *)writing.entry);
	*(struct gmt_entry *)writing.entry =
		(struct gmt_entry){ .words = (uint16_t)words,
				    .change = is_launch ? GMT_LAUNCHED : GMT_NAMED,
				    .kind = (uint8_t)naming };
	return gmt_lane_end(writing.lane, words, is_launch);
}

/* Appends those of the words that may be addresses, and returns the new end. There must be room for
 * all. `from` need not be aligned. */
static inline uint64_t *gmt_namings_sift(uint64_t *to, const void *from, size_t words)
{
	uint64_t low = atomic_load_explicit(&gmt_use_bounds.low, memory_order_relaxed);
	uint64_t span = atomic_load_explicit(&gmt_use_bounds.high, memory_order_relaxed) - low;
#pragma GCC unroll 4
	for (size_t i = 0; i < words; i++) {
		uint64_t word;
		memcpy(&word, (const char *)from + i * sizeof(word), sizeof(word));
		if (__builtin_expect(word - low < span, 0))
			*to++ = word;
	}
	return to;
}
