/* A program's loop allocates from the same stacks in the same order. Between two allocations it
 * pushes all of our data out of the processor's cache, so each look-up in a table is several
 * misses. Knowing what came next last time, we fetch that ahead, and only have to confirm it. */
#pragma once

#include "tracer/stacks/native.h"
#include "tracer/stacks/origin.h"

/* One way of arriving at an origin. */
struct gmt_habit {
	const struct gmt_known_stack *native;
	uint64_t language_hash;
	const char *entry;
	const struct gmt_origin *caller; /* NULL unless it is a worker's stack */
	struct gmt_origin *origin;

	struct gmt_habit *_Atomic next;
	const void *_Atomic account; /* only ever prefetched */
};

/* The origin that followed this thread's previous one last time, if the stack above the anchor and
 * the `language_hash` and `entry` of `seen` confirm it. Otherwise NULL. Takes no lock. */
struct gmt_origin *gmt_habit_follow(uintptr_t anchor, const struct gmt_habit *seen,
				    const struct gmt_origin *caller);

/* This is what followed instead. */
void gmt_habit_learn(const struct gmt_habit *seen);
