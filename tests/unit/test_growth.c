/* What the growth rule says besides yes or no, and what it makes of any history at all. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "support/program.h"

static void keep_at_each_step(uint64_t steps)
{
	for (; steps; steps--) {
		program_step();
		site_keep(program.unit_bytes);
	}
}

static void start(uint64_t step_events)
{
	program_start(1);
	program.step_events = step_events;
}

Test(growth, amount_is_close_to_what_leaked_and_never_more)
{
	for (uint64_t seed = 1; seed <= random_rounds(300); seed++) {
		program_start(seed);
		uint64_t steps = random_scale(50, 2000);
		keep_at_each_step(steps);
		if (random_one_in(2)) {
			site_drop_all();
			program_epilogue(1);
		}
		struct gmt_growth growth = program_judge();
		cr_assert_leq(growth.bytes, steps * program.unit_bytes, "seed %lu", seed);
		cr_assert_geq(growth.bytes, steps * program.unit_bytes / 10 * 9, "seed %lu", seed);
	}
}

Test(growth, amount_leaves_out_what_set_up_allocated)
{
	start(20);
	site_keep(10000 * program.unit_bytes);
	keep_at_each_step(500);
	struct gmt_growth growth = program_judge();
	cr_expect_eq(growth.trend, GMT_TREND_GROWING);
	cr_expect_leq(growth.bytes, 500 * program.unit_bytes);
}

Test(growth, allocating_and_nothing_else_is_a_burst)
{
	start(1);
	for (int i = 0; i < 300; i++)
		site_keep(program.unit_bytes);
	cr_expect_eq(program_judge().trend, GMT_TREND_BURST);
}

Test(growth, a_rise_in_the_last_quarter_only_is_brief)
{
	start(20);
	program_set_up(30000);
	keep_at_each_step(500);
	cr_expect_eq(program_judge().trend, GMT_TREND_BRIEF);
}

Test(growth, a_long_loop_at_the_very_end_is_brief)
{
	start(20);
	program_set_up(150000);
	keep_at_each_step(1000);
	cr_expect_eq(program_judge().trend, GMT_TREND_BRIEF);
}

Test(growth, a_short_loop_that_does_little_but_allocate_is_brief)
{
	start(1);
	keep_at_each_step(12);
	cr_expect_eq(program_judge().trend, GMT_TREND_BRIEF);
}

Test(growth, ever_smaller_steps_are_slowing)
{
	start(20);
	for (uint64_t left = 500; left; left--) {
		program_step();
		site_keep(left * GMT_KIB);
	}
	cr_expect_eq(program_judge().trend, GMT_TREND_SLOWING);
}

Test(growth, a_rise_that_much_other_work_follows_has_stopped)
{
	start(20);
	keep_at_each_step(500);
	program_epilogue(gmt_clock_events() * 2 / 3);
	cr_expect_eq(program_judge().trend, GMT_TREND_STOPPED);
}

Test(growth, code_that_never_stops_being_loaded_is_growing)
{
	start(20);
	program.kind = GMT_KIND_MODULE;
	keep_at_each_step(30);
	cr_expect_eq(program_judge().trend, GMT_TREND_GROWING);
}

static struct gmt_series arbitrary_series(uint64_t *floors, size_t windows)
{
	uint64_t level = 0;
	uint64_t falls_one_in = random_scale(1, 200);
	uint64_t rises_one_in = random_scale(1, 10);
	for (size_t i = 0; i < windows; i++) {
		level += random_one_in(rises_one_in) ? random_between(1, 100) * 5040 : 0;
		floors[i] = level -= random_one_in(falls_one_in) ? level / 2 : 0;
	}
	uint64_t window_events = random_scale(1, 1 << 20) - 1;
	uint64_t events = windows * window_events;
	return (struct gmt_series){
		.floors = floors,
		.windows = windows,
		.window_events = window_events,
		.events = random_one_in(8) ? random_word() : events,
		.bursts = random_one_in(8) ? random_word() : random_scale(1, 1000) - 1,
		.last_event = random_one_in(8) ? random_word() : events,
		.loop_last_event = random_one_in(8) ? random_word() : events,
		.is_bounded = random_one_in(8),
	};
}

/* A snapshot file may hold any numbers, and the caller indexes its lists with the result. */
Test(growth, any_history_gives_windows_and_amounts_that_lie_within_it)
{
	uint64_t judged = 0;
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(20000); round++) {
		size_t windows = random_between(0, GMT_MAX_WINDOWS);
		uint64_t *floors = calloc(gmt_max(windows, 1), sizeof(*floors));
		struct gmt_series series = arbitrary_series(floors, windows);
		struct gmt_growth growth = gmt_growth_judge(&series);
		uint64_t highest = 0;
		for (size_t i = 0; i < windows; i++)
			highest = gmt_max(highest, floors[i]);
		free(floors);
		if (growth.trend == GMT_TREND_LEVEL)
			continue;
		judged++;
		cr_assert(growth.first_window > 0 && growth.first_window < growth.last_window &&
				  growth.last_window < windows && growth.steady_bytes > 0 &&
				  growth.steady_bytes <= growth.bytes && growth.bytes <= highest,
			  "round %lu", round);
	}
	cr_expect_gt(judged, 1000);
}
