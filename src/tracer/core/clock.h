/* The clock that histories run on. It ticks at each allocation, launch and wait, so that a slow
 * machine gives the same verdict, and a program that allocates first and computes afterwards is
 * not seen as still growing. Nothing here needs the lock. */
#pragma once

#include <stdatomic.h>

#include "tracer/core/hot.h"

enum { GMT_OWN_COUNTERS = 3 };

/* One cache line. */
struct gmt_counters {
	_Alignas(GMT_LINE_BYTES) _Atomic uint64_t allocations;
	_Atomic uint64_t waits;
	_Atomic uint64_t launches[GMT_OWN_COUNTERS + 1];
	_Atomic uint64_t launchers;
	_Atomic uint64_t releases; /* no part of the clock: the journal orders its frees by it */
};
GMT_INTERNAL struct gmt_counters gmt_counters;

void gmt_clock_count_launch(void);
void gmt_clock_count_wait(void);

/* Each event steps a counter, which another core may have stepped last. A hook that calls this
 * first does its other work while the cache line is on its way. */
static inline void gmt_clock_prefetch(void)
{
	gmt_prefetch_to_write(&gmt_counters);
}

static inline uint64_t gmt_clock_launches(void)
{
	uint64_t count = 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < GMT_LENGTH(gmt_counters.launches); i++)
		count += atomic_load_explicit(&gmt_counters.launches[i], memory_order_relaxed);
	return count;
}

static inline uint64_t gmt_clock_events(void)
{
	return gmt_counters.allocations + gmt_clock_launches() + gmt_counters.waits;
}
