/* The addresses that work names, on their way into the ledger.
 *
 * Looking one up takes several cache lines, all cold at the next launch. So a hook only copies the
 * words that may be addresses into its thread's ring, with no lock and no atomic change. They are
 * entered with the journal, each at its place on the clock. A hook that finds its ring full takes
 * the lock itself. */
#pragma once

#include <stdatomic.h>

#include "tracer/ledger/use.h"

/* A kernel's parameters take at most 32,764 bytes. */
enum { GMT_MAX_NAMED_WORDS = 4096 };

enum gmt_naming {
	GMT_NAMING_PLAIN,
	GMT_NAMING_STORED,  /* for gmt_use_hide() */
	GMT_NAMING_PARTIAL, /* if none is in a block, the work found its addresses elsewhere */
	GMT_NAMING_REPLAY,  /* the one word is an executable graph */
};

/* Room for this many words, which gmt_namings_end() then takes. NULL, with the loss noted, if there
 * is none. Both keep errno, and are not for a thread that holds the lock. */
uint64_t *gmt_namings_begin(size_t most_words);

/* Returns true when gmt_journal_enter() has become worth calling. */
bool gmt_namings_end(enum gmt_naming naming, const uint64_t *end);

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

/* For the journal, with the lock. The first looks at what is waiting. The second enters it up to a
 * moment, and the third does that too and makes the room available again. */
void gmt_namings_open(void);
void gmt_namings_enter(uint64_t until_event);
void gmt_namings_close(uint64_t until_event);
