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
	program.sees_use = false;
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

Test(growth, allocating_and_nothing_else_is_set_up)
{
	start(1);
	for (int i = 0; i < 300; i++)
		site_keep(program.unit_bytes);
	cr_expect_eq(program_judge().trend, GMT_TREND_LEVEL);
}

Test(growth, evidence_counts_blocks_and_passes)
{
	start(20);
	program.sees_use = true;
	for (int step = 0; step < 200; step++) {
		program_step();
		site_keep(program.unit_bytes);
		site_keep(program.unit_bytes);
	}
	struct gmt_growth growth = program_judge();
	cr_expect_eq(growth.use, GMT_USE_NEVER);
	cr_expect_eq(growth.count, 400);
	cr_expect_eq(growth.passes, 200);
	cr_expect_eq(growth.bytes, 400 * program.unit_bytes);
}

Test(growth, a_larger_block_is_a_doubt_where_copies_cannot_be_seen)
{
	start(20);
	for (uint64_t step = 1; step <= 200; step++) {
		program_step();
		site_extend(step * program.unit_bytes);
	}
	cr_expect_eq(program_judge().trend, GMT_TREND_LARGER);
}

Test(growth, a_new_loop_at_the_very_end_is_brief)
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

Test(growth, ever_rarer_blocks_are_slowing)
{
	start(20);
	for (uint64_t step = 1; step <= 60; step++) {
		for (uint64_t left = step * step / 16 + 1; left; left--)
			program_step();
		site_keep(GMT_MIB);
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

static uint64_t now_and_then_wild(uint64_t usual)
{
	return random_one_in(16) ? random_word() >> random_between(0, 63) : usual;
}

static void make_up_site(struct gmt_site *site, uint64_t events)
{
	uint64_t level = 0;
	uint64_t falls_one_in = random_scale(1, 200);
	uint64_t rises_one_in = random_scale(1, 10);
	for (size_t i = 0; i < site->floors.count; i++) {
		level += random_one_in(rises_one_in) ? random_between(1, 100) * 5040 : 0;
		site->floors.items[i] = level -= random_one_in(falls_one_in) ? level / 2 : 0;
	}
	site->kind = random_between(0, GMT_KIND_IMPORTED);
	site->bytes = now_and_then_wild(level);
	site->count = now_and_then_wild(random_scale(1, 1000) - 1);
	site->allocations = now_and_then_wild(site->count);
	site->bursts = now_and_then_wild(site->count);
	site->last_event = now_and_then_wild(events);
	site->loop_last_event = now_and_then_wild(events);
}

static struct gmt_pile make_up_pile(uint64_t events, bool is_dropped)
{
	struct gmt_pile pile = {
		.first_event = now_and_then_wild(1),
		.last_event = now_and_then_wild(events),
		.cohorts.count = random_between(0, GMT_MAX_WINDOWS),
		.freed_event = is_dropped ? gmt_max(now_and_then_wild(events), 1) : 0,
		.ran_out = random_one_in(8),
		.use_is_known = random_one_in(2),
		.longest_life = now_and_then_wild(0),
		.copies = now_and_then_wild(0),
		.rereads = now_and_then_wild(0),
	};
	pile.cohorts.items = calloc(gmt_max(pile.cohorts.count, 1), sizeof(struct gmt_cohort));
	bool is_wild = random_one_in(4);
	GMT_EACH(cohort, pile.cohorts)
		*cohort =
			is_wild ? (struct gmt_cohort){ now_and_then_wild(0), now_and_then_wild(0),
						       now_and_then_wild(1), now_and_then_wild(0) }
				: (struct gmt_cohort){ 2, 1024, 2, 0 };
	return pile;
}

/* A snapshot file may hold any numbers. The sanitizers watch this too. */
Test(growth, any_numbers_give_a_verdict_with_an_amount)
{
	uint64_t judged = 0;
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(20000); round++) {
		struct gmt_site site = { .floors.count = random_between(0, GMT_MAX_WINDOWS) };
		site.floors.items = calloc(gmt_max(site.floors.count, 1), sizeof(uint64_t));
		uint64_t window_events = random_scale(1, 1 << 20) - 1;
		uint64_t events = now_and_then_wild(site.floors.count * window_events);
		make_up_site(&site, events);
		struct gmt_pile live = make_up_pile(events, false);
		struct gmt_pile dropped = make_up_pile(events, true);
		struct gmt_growth growth = gmt_growth_judge(&(struct gmt_series){
			.site = &site,
			.live = random_one_in(2) ? &live : NULL,
			.dropped = random_one_in(4) ? &dropped : NULL,
			.events = events,
			.window_events = window_events,
			.has_ended = random_one_in(2),
			.is_handles = random_one_in(8),
		});
		free(site.floors.items);
		free(live.cohorts.items);
		free(dropped.cohorts.items);
		judged += growth.trend != GMT_TREND_LEVEL;
		cr_assert(growth.trend == GMT_TREND_LEVEL || growth.bytes, "round %lu", round);
	}
	cr_expect_gt(judged, 1000);
}
