/* The growth rule, a pure function of one history.
 *
 * It looks at what was never given back: for each window, the lowest floor from there to the end
 * of the run. Churn, and anything that is dropped now and then, does not show in that. Memory is
 * growing if it rose on several separate occasions, over at least a third of the run, without
 * slowing down, to heights not seen before, and until the program's work ended. */
#pragma once

#include "model/snapshot.h"

struct gmt_series {
	const uint64_t *floors;
	size_t windows; /* at most GMT_MAX_WINDOWS */
	uint64_t window_events;
	uint64_t events;

	/* As in struct gmt_site. */
	uint64_t occasions;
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
