#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/ledger/history.h"

enum { MAX_TICKS = 20000 };

static bool has_floors_of(const struct gmt_history *history, const uint64_t *values, size_t ticks)
{
	size_t width = 1;
	while (width * GMT_MAX_WINDOWS < ticks)
		width *= 2;
	if (width != 1U << history->shift ||
	    gmt_history_windows(history) != (ticks + width - 1) / width)
		return false;
	for (size_t start = 0; start < ticks; start += width) {
		uint64_t lowest = UINT64_MAX;
		for (size_t tick = start; tick < gmt_min(start + width, ticks); tick++)
			lowest = gmt_min(lowest, values[tick]);
		if (history->floors[start / width] != lowest)
			return false;
	}
	return true;
}

Test(history, floors_are_those_of_a_record_of_every_tick)
{
	static uint64_t values[MAX_TICKS];
	for (uint64_t seed = 1; seed <= random_rounds(500); seed++) {
		random_seed(seed);
		struct gmt_history history = { 0 };
		size_t ticks = random_scale(1, MAX_TICKS);
		size_t longest_hold = random_scale(1, ticks);
		for (size_t now = 0; now < ticks;) {
			uint64_t value = random_word();
			size_t until = gmt_min(now + random_between(0, longest_hold), ticks);
			gmt_history_hold(&history, value, until);
			while (now < until)
				values[now++] = value;
		}
		cr_assert(has_floors_of(&history, values, ticks), "seed %lu", seed);
	}
}

Test(history, value_that_held_for_no_tick_leaves_no_trace)
{
	struct gmt_history history = { 0 };
	gmt_history_hold(&history, 7, 0);
	cr_expect_eq(gmt_history_windows(&history), 0);

	gmt_history_hold(&history, 7, 1001);
	struct gmt_history before = history;
	gmt_history_hold(&history, 0, 1001);
	gmt_history_hold(&history, 0, 500);
	cr_expect_eq(history.ticks, 1001);
	cr_expect_arr_eq(history.floors, before.floors, sizeof(before.floors));
}

Test(history, longest_run_fits)
{
	struct gmt_history history = { 0 };
	gmt_history_hold(&history, 3, 10);
	gmt_history_hold(&history, 9, UINT64_MAX);
	cr_expect_eq(gmt_history_windows(&history), GMT_MAX_WINDOWS);
	cr_expect_eq(history.floors[0], 3);
	cr_expect_eq(history.floors[GMT_MAX_WINDOWS - 1], 9);
}
