/* A program's loop allocates from the same stacks in the same order. Between two allocations it
 * pushes all of our data out of the processor's cache, so each look-up in a table is several
 * misses. Knowing what came next last time, we fetch that ahead, and only have to confirm it. */
#pragma once

#include "tracer/stacks/callsite.h"
#include "tracer/unwind/native.h"

/* One way of arriving at a call site. It never changes. */
struct gmt_prediction {
	const struct gmt_known_stack *native;
	size_t native_bytes;
	uint64_t language_hash;
	const char *entry;
	const struct gmt_callsite *caller; /* NULL unless it is a worker's stack */
	struct gmt_callsite *callsite;
};

/* A guess at this thread's next one, or NULL. These two take no lock. */
const struct gmt_prediction *gmt_prediction_expected(void);

/* That guess was right. */
void gmt_prediction_follow(const struct gmt_prediction *prediction);

/* This is what came instead. */
void gmt_prediction_learn(const struct gmt_prediction *seen);
