/* A program's loop allocates from the same stacks in the same order. Between two allocations it
 * pushes all of our data out of the processor's cache, so each look-up in a table is several
 * misses. Knowing what came next last time, we fetch that ahead, and only have to confirm it. */
#pragma once

#include "tracer/stacks/callsite.h"
#include "tracer/unwind/native.h"

/* One way of arriving at an origin. It never changes. */
struct gmt_habit {
	const struct gmt_known_stack *native;
	size_t native_bytes;
	uint64_t language_hash;
	const char *entry;
	const struct gmt_origin *caller; /* NULL unless it is a worker's stack */
	struct gmt_origin *origin;
};

/* A guess at this thread's next one, or NULL. These two take no lock. */
const struct gmt_habit *gmt_habit_expected(void);

/* That guess was right. */
void gmt_habit_follow(const struct gmt_habit *habit);

/* This is what came instead. */
void gmt_habit_learn(const struct gmt_habit *seen);
