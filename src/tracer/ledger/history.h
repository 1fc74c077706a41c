/* The lowest value that something had in each window of the run. There are at most
 * GMT_MAX_WINDOWS, a power of two of ticks long; when they are used up, neighbours merge.
 * A zeroed history starts at tick 0. */
#pragma once

#include "model/snapshot.h"

struct gmt_history {
	uint64_t ticks; /* covered so far */
	uint32_t shift; /* a window is 1 << shift ticks */
	uint64_t floors[GMT_MAX_WINDOWS];
};

/* Records that `value` held from the last call until `now`. A value that held for no tick leaves
 * no trace, which is why the frees at the end of a run do not hide what grew during it. */
void gmt_history_hold(struct gmt_history *history, uint64_t value, uint64_t now);

size_t gmt_history_windows(const struct gmt_history *history);
