#include "tracer/dump/schedule.h"

enum {
	FIRST_LAG_MS = 2000,
	AGE_PER_LAG = 20,
	/* For waking up late, and for a clock that moves in steps. */
	SLACK_MS = 100,
	USUAL_GAP_PER_COST = 100,
	LEAST_GAP_PER_COST = 4,
};

uint64_t gmt_schedule_gap_ms(uint64_t age_ms, uint64_t cost_ms, uint64_t longest_ms)
{
	uint64_t lag_ms = gmt_min(gmt_max(age_ms / AGE_PER_LAG, FIRST_LAG_MS), longest_ms);
	/* A change that just missed this checkpoint waits for the next to be written, and that one
	 * may be slower. */
	uint64_t latest_ms = gmt_excess(lag_ms, 2 * cost_ms + SLACK_MS);
	uint64_t wanted_ms = gmt_max(lag_ms / 2, cost_ms * USUAL_GAP_PER_COST);
	return gmt_max(gmt_min(wanted_ms, latest_ms), cost_ms * LEAST_GAP_PER_COST);
}
