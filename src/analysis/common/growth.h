/* The growth rule, a pure function of one history.
 *
 * It looks at what was never given back: for each window, the lowest floor from there to the end
 * of the run. Churn, and anything that is dropped now and then, does not show in that. Memory is
 * growing if it rose in several separate bursts, over at least a third of the run, without
 * slowing down, to heights not seen before, and until the program's work ended.
 *
 * tests/unit/test_growth_*.c hold it to this envelope, over runs of up to 4,000 steps of 1 to 300
 * events, at any size. Shares of a run are in events, not in time. These are always growing:
 *  - 20 or more regular leaks, or 5 if 16 events lie between them, after a set-up as long as the
 *    loop; also in pages of 2 MiB, of sizes that vary fourfold, or in one phase of each epoch;
 *  - a leak that starts in the first 60% of the run, that is freed in its last 1%, or whose loop of
 *    10 or more events a step is followed by a fifth as much other work;
 *  - a leak beside temporaries or a constant block of any size, or under noise a tenth of its own;
 *  - a buffer that keeps being replaced by one that is larger by a constant.
 * Of 5 to 10 leaks at uneven intervals 98% are, of 30 or more at random times 95%, and of buffers
 * that double when full 65%. These never are:
 *  - a model built in constructors, or data uploaded with no launch in between, whatever follows;
 *  - anything else that is filled first, if half as much work again follows;
 *  - a ring buffer or a capped list that is full three quarters of the way through its loop;
 *  - a cache that is dropped after each of 3 or more requests or epochs, up to 8 times as long as
 *    each other, wherever in the last one the run ends;
 *  - random shapes, shapes in a cycle that runs twice, and blocks with short random lifetimes.
 * At most 1 in 1,000 are of rings of uneven items that are full by 60%, of LRU caches, and of
 * caches with 5 lookups for each key (10 if skewed), and 3 in 1,000 of largest-yet workspaces.
 *
 * No history tells a leak from a cache or list that is still filling at a steady rate when the run
 * ends, or from one pass over ever larger inputs: those are growing. A buffer that is freed before
 * its larger successor is allocated has a floor of 0, and is not. */
#pragma once

#include "model/snapshot.h"

struct gmt_series {
	const uint64_t *floors;
	size_t windows; /* at most GMT_MAX_WINDOWS */
	uint64_t window_events;
	uint64_t events;

	/* As in struct gmt_site. */
	uint64_t bursts;
	uint64_t last_event;
	uint64_t loop_last_event;

	/* For memory that is known to rise a few times and then stop, such as lazily loaded code.
	 */
	bool is_bounded;
};

enum gmt_trend {
	GMT_TREND_LEVEL,
	GMT_TREND_GROWING,
	/* The rest are too little evidence either way. */
	GMT_TREND_BURST,   /* rose until the end, with no other work in between */
	GMT_TREND_BRIEF,   /* rose until the end, but in too little of the run or of work */
	GMT_TREND_SLOWING, /* rose until the end, ever more slowly */
	GMT_TREND_STOPPED, /* rose for most of the run, until its loop ended */
};

struct gmt_growth {
	enum gmt_trend trend;
	uint64_t bytes;
	/* From the first rise to the last, as window numbers, and the growth between those two. */
	size_t first_window;
	size_t last_window;
	uint64_t steady_bytes;
};

struct gmt_growth gmt_growth_judge(const struct gmt_series *series);
