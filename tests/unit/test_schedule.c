#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/dump/schedule.h"

enum { DEFAULT_LONGEST_MS = 30000, WEEK_MS = 7 * 24 * 3600 * 1000 };

struct outcome {
	uint64_t worst_early_lag_ms;
	uint64_t worst_lag_ms;
	uint64_t busy_ms;
	uint64_t count;
};

/* A change comes just after each checkpoint has begun, and is on disk when the next has ended. */
static struct outcome follow(uint64_t length_ms, uint64_t usual_cost_ms, uint64_t longest_ms)
{
	enum { EARLY_MS = 40000, LATE_WAKE_MS = 50 };
	struct outcome outcome = { 0 };
	uint64_t cost_ms = usual_cost_ms;
	for (uint64_t age_ms = 0; age_ms < length_ms; outcome.count++) {
		uint64_t gap_ms = gmt_schedule_gap_ms(age_ms, cost_ms, longest_ms) +
				  random_between(0, LATE_WAKE_MS);
		cost_ms = random_between(usual_cost_ms, 2 * usual_cost_ms);
		outcome.busy_ms += cost_ms;
		outcome.worst_lag_ms = gmt_max(outcome.worst_lag_ms, gap_ms + cost_ms);
		if (age_ms < EARLY_MS)
			outcome.worst_early_lag_ms = outcome.worst_lag_ms;
		age_ms += gap_ms;
	}
	return outcome;
}

Test(schedule, lags_two_seconds_early_on_and_thirty_later)
{
	for (uint64_t cost_ms = 0; cost_ms <= 150; cost_ms += 5) {
		random_seed(cost_ms + 1);
		struct outcome outcome = follow(WEEK_MS, cost_ms, DEFAULT_LONGEST_MS);
		cr_assert_leq(outcome.worst_early_lag_ms, 2000, "cost %lu", cost_ms);
		cr_assert_leq(outcome.worst_lag_ms, 30000, "cost %lu", cost_ms);
	}
}

Test(schedule, slow_disk_still_keeps_to_thirty_seconds)
{
	random_seed(1);
	cr_expect_leq(follow(WEEK_MS, 2000, DEFAULT_LONGEST_MS).worst_lag_ms, 30000);
}

Test(schedule, keeps_to_the_option)
{
	for (uint64_t seconds = 1; seconds <= 3600; seconds *= 3) {
		random_seed(seconds);
		struct outcome outcome = follow(WEEK_MS, 20, seconds * 1000);
		cr_assert_leq(outcome.worst_lag_ms, seconds * 1000, "%lu s", seconds);
		cr_assert_leq(outcome.count, 2 * WEEK_MS / 1000 / seconds + 400, "%lu s", seconds);
	}
}

Test(schedule, takes_a_hundredth_of_a_long_run)
{
	random_seed(1);
	cr_expect_leq(follow(WEEK_MS, 140, DEFAULT_LONGEST_MS).busy_ms, WEEK_MS / 99);
}

Test(schedule, never_takes_over_a_quarter_of_the_time)
{
	for (uint64_t seed = 1; seed <= random_rounds(10000); seed++) {
		random_seed(seed);
		uint64_t cost_ms = random_scale(1, 600000);
		cr_assert_geq(gmt_schedule_gap_ms(random_scale(1, WEEK_MS), cost_ms,
						  random_scale(1, 1000000) * 1000),
			      4 * cost_ms, "seed %lu", seed);
	}
}
