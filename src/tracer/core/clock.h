/* The clock that histories run on. It ticks at each allocation, launch and wait, so that a slow
 * machine gives the same verdict, and a program that allocates first and computes afterwards is
 * not seen as still growing. */
#pragma once

#include <stdatomic.h>

#include "tracer/core/hot.h"

/* The events that have been entered in the ledger. All of this needs the lock. */
struct gmt_counters {
	uint64_t events;
	uint64_t launches;
	uint64_t waits;
};
GMT_INTERNAL struct gmt_counters gmt_counters;

static inline uint64_t gmt_clock_events(void)
{
	return gmt_counters.events;
}

static inline void gmt_clock_count_launch(void)
{
	gmt_counters.launches++;
	gmt_counters.events++;
}

static inline void gmt_clock_count_wait(void)
{
	gmt_counters.waits++;
	gmt_counters.events++;
}

/* What the clock will read once all that has happened is entered. Needs no lock. */
uint64_t gmt_clock_present(void);

/* That is the sum of these. Each event steps one as it happens, and one thread at a time may. */
struct gmt_ticker {
	_Atomic uint64_t ticks;
	struct gmt_ticker *next;
};

/* For events that are entered at once, under the lock. */
GMT_INTERNAL struct gmt_ticker gmt_locked_ticker;

/* Adds a zeroed one, for good. Needs no lock. */
void gmt_ticker_add(struct gmt_ticker *ticker);

static inline void gmt_ticker_step(struct gmt_ticker *ticker)
{
	uint64_t ticks = atomic_load_explicit(&ticker->ticks, memory_order_relaxed);
	atomic_store_explicit(&ticker->ticks, ticks + 1, memory_order_relaxed);
}
