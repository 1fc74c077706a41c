/* Runs that the growth rule must flag. The ranges here are the envelope that growth.h states. */
#include <criterion/criterion.h>

#include "support/program.h"

static void leak_periodically(uint64_t leaks, uint64_t period)
{
	uint64_t phase = random_between(0, period - 1);
	program_maybe_set_up(leaks * period, 100);
	for (uint64_t step = 0; step < leaks * period; step++) {
		program_step();
		if (step % period == phase)
			site_keep(program.unit_bytes);
	}
}

static void steady(void)
{
	uint64_t leaks = random_scale(20, 2000);
	leak_periodically(leaks, random_scale(1, 2000 / leaks));
}

Test(leak, steady)
{
	expect_always_growing(steady);
}

static void followed_by_other_work(void)
{
	program.step_events = random_scale(10, 300);
	uint64_t leaks = random_scale(20, 2000);
	uint64_t period = random_scale(1, 2000 / leaks);
	leak_periodically(leaks, period);
	program_epilogue(random_between(0, leaks * period * program.step_events / 5));
}

Test(leak, followed_by_a_last_evaluation)
{
	expect_always_growing(followed_by_other_work);
}

static void freed_at_exit(void)
{
	steady();
	site_drop_all();
}

Test(leak, freed_at_exit)
{
	expect_always_growing(freed_at_exit);
}

static void freed_just_before_exit(void)
{
	freed_at_exit();
	program_epilogue(random_scale(1, gmt_max(gmt_clock_events() / 100, 1)));
}

Test(leak, freed_just_before_exit)
{
	expect_always_growing(freed_just_before_exit);
}

static void amid_temporaries(void)
{
	uint64_t period = random_scale(1, 25);
	uint64_t steps = period * random_scale(20, 2000 / period);
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		site_temporary(random_scale(100, 100000) * program.unit_bytes);
		if (step % period == 0)
			site_keep(program.unit_bytes);
	}
}

Test(leak, small_amid_large_temporaries_of_the_same_site)
{
	expect_always_growing(amid_temporaries);
}

static void beside_a_large_block(void)
{
	uint64_t steps = random_scale(20, 2000);
	uint64_t large_bytes = random_scale(1, 100000) * program.unit_bytes;
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		site_replace(large_bytes);
		site_keep(program.unit_bytes);
	}
}

Test(leak, small_beside_a_large_block_of_the_same_site)
{
	expect_always_growing(beside_a_large_block);
}

/* Layers in a loop share a site. Each pass holds an output of each, and one is never let go. */
static void one_activation_of_many(void)
{
	uint64_t layers = random_scale(2, 24);
	uint64_t steps = random_scale(gmt_max(20, 2 * layers), 200);
	program.step_events = random_scale(1, 30);
	for (; steps; steps--) {
		for (uint64_t layer = 0; layer < layers; layer++) {
			site_keep(program.unit_bytes);
			program_step();
		}
		for (uint64_t layer = 1; layer < layers; layer++) {
			program_step();
			site_drop_newest();
		}
	}
}

Test(leak, one_activation_of_many_from_the_same_site)
{
	expect_always_growing(one_activation_of_many);
}

static void under_noise(void)
{
	uint64_t steps = random_scale(50, 2000);
	uint64_t noise_bytes = random_scale(1, steps / 10) * program.unit_bytes;
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		site_replace(random_between(1, noise_bytes));
		site_keep(program.unit_bytes);
	}
}

Test(leak, under_noise_of_a_tenth_of_its_size)
{
	expect_always_growing(under_noise);
}

static void handful(void)
{
	program.step_events = random_scale(16, 300);
	leak_periodically(random_between(5, 19), random_scale(1, 100));
	if (random_one_in(2))
		site_drop_all();
}

Test(leak, a_handful_of_times)
{
	expect_always_growing(handful);
}

static void handful_of_uneven_epochs(void)
{
	uint64_t epochs = random_between(5, 10);
	uint64_t steps = random_scale(10, 200);
	program_maybe_set_up(epochs * steps, 50);
	for (uint64_t epoch = 0; epoch < epochs; epoch++) {
		for (uint64_t left = random_between(steps * 4 / 5, steps * 6 / 5); left; left--)
			program_step();
		for (uint64_t tensor = 0; tensor < 20; tensor++)
			site_keep(program.unit_bytes);
	}
}

Test(leak, a_copy_of_the_model_after_each_of_a_few_uneven_epochs)
{
	expect_growing_between(handful_of_uneven_epochs, 999, 1000);
}

static void handful_at_uneven_times(void)
{
	uint64_t steps = random_scale(20, 200);
	uint64_t spread = random_scale(1, 3);
	for (uint64_t leaks = random_between(5, 10); leaks; leaks--) {
		uint64_t when = random_between(0, steps - 1);
		for (uint64_t step = 0; step < steps; step++) {
			program_step();
			if (step == when)
				site_keep(random_scale(program.unit_bytes,
						       spread * program.unit_bytes));
		}
	}
}

/* With so few rises, some of these are just what a small cache might do. */
Test(leak, a_handful_of_times_at_uneven_intervals)
{
	expect_growing_between(handful_at_uneven_times, 980, 1000);
}

static void regrown(void)
{
	uint64_t period = random_scale(1, 25);
	uint64_t steps = period * random_scale(20, 2000 / period);
	uint64_t bytes = random_between(0, 100) * program.unit_bytes;
	program.sees_use = true;
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		if (step % period == 0)
			site_extend(bytes += program.unit_bytes);
	}
}

Test(leak, one_buffer_copied_into_a_larger_one)
{
	expect_always_growing(regrown);
}

static void regrown_a_few_times(void)
{
	uint64_t steps = random_scale(10, 200);
	uint64_t epochs = random_between(5, 19);
	program.sees_use = true;
	program_maybe_set_up(epochs * steps, 100);
	for (uint64_t epoch = 1; epoch <= epochs; epoch++) {
		for (uint64_t step = 0; step < steps; step++)
			program_step();
		site_extend(epoch * program.unit_bytes);
	}
}

Test(leak, one_buffer_replaced_a_handful_of_times)
{
	expect_always_growing(regrown_a_few_times);
}

static void doubling(void)
{
	uint64_t steps = random_scale(200, 2000);
	uint64_t room = 0;
	program.sees_use = true;
	program_maybe_set_up(steps, 20);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		if (step == room)
			site_extend((room = gmt_max(2 * room, 1)) * program.unit_bytes);
	}
}

/* Long after its last doubling, it looks like a workspace that has found its size. */
Test(leak, one_buffer_that_doubles_when_it_is_full)
{
	expect_growing_between(doubling, 650, 1000);
}

static void in_one_phase(void)
{
	program.step_events = random_scale(10, 100);
	uint64_t leaking = random_scale(5, 100);
	uint64_t other_events = leaking * program.step_events * random_scale(5, 2000) / 100;
	bool leaks_first = random_one_in(2);
	for (uint64_t epochs = random_scale(5, 20); epochs; epochs--) {
		program_set_up(leaks_first ? 0 : other_events);
		for (uint64_t step = 0; step < leaking; step++) {
			program_step();
			site_keep(program.unit_bytes);
		}
		program_set_up(leaks_first ? other_events : 0);
	}
}

Test(leak, only_in_training_or_only_in_validation)
{
	expect_always_growing(in_one_phase);
}

static void from_mid_run(void)
{
	uint64_t leaking = random_scale(20, 1000);
	uint64_t healthy = random_between(0, leaking * 3 / 2);
	bool was_allocating = random_one_in(2);
	for (uint64_t step = 0; step < healthy + leaking; step++) {
		program_step();
		if (step >= healthy)
			site_keep(program.unit_bytes);
		if (was_allocating)
			site_replace(program.unit_bytes);
	}
}

Test(leak, starting_mid_run)
{
	expect_always_growing(from_mid_run);
}

static void of_varying_sizes(void)
{
	uint64_t steps = random_scale(100, 2000);
	uint64_t spread = random_scale(2, 16);
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		site_keep(random_scale(program.unit_bytes, spread * program.unit_bytes));
	}
}

Test(leak, of_varying_sizes)
{
	expect_always_growing(of_varying_sizes);
}

static void few_of_varying_sizes(void)
{
	uint64_t steps = random_scale(20, 100);
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		site_keep(random_between(program.unit_bytes, 4 * program.unit_bytes));
	}
}

Test(leak, few_of_varying_sizes)
{
	expect_always_growing(few_of_varying_sizes);
}

static void at_random_times(void)
{
	uint64_t steps = random_scale(200, 2000);
	uint64_t period = random_scale(2, steps / 30);
	program_maybe_set_up(steps, 50);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		if (random_one_in(period))
			site_keep(program.unit_bytes);
	}
}

/* By chance some of these do slow down or pause, just as a cache would. */
Test(leak, at_random_times)
{
	expect_growing_between(at_random_times, 950, 1000);
}

static void accelerating(void)
{
	uint64_t steps = random_scale(20, 2000);
	program_maybe_set_up(steps, 50);
	for (uint64_t step = 1; step <= steps; step++) {
		program_step();
		site_keep(step * program.unit_bytes);
	}
}

Test(leak, accelerating)
{
	expect_always_growing(accelerating);
}

static void leak_at_each_step(uint64_t steps)
{
	for (; steps; steps--) {
		program_step();
		site_use(site_keep(program.unit_bytes));
	}
}

static void starting_late(void)
{
	uint64_t leaking = random_scale(20, 400);
	bool was_allocating = random_one_in(2);
	for (uint64_t healthy = random_between(0, 4000 - leaking); healthy; healthy--) {
		program_step();
		if (was_allocating)
			site_temporary(program.unit_bytes);
	}
	leak_at_each_step(leaking);
	program.has_ended = random_one_in(2);
}

Test(leak, starting_late)
{
	expect_always_growing(starting_late);
}

static void before_a_long_evaluation(void)
{
	program.sees_use = true;
	program.step_events = random_scale(10, 300);
	leak_at_each_step(random_scale(20, 200));
	if (random_one_in(2))
		site_drop_all();
	program_epilogue(gmt_clock_events() * random_scale(10, site_kept_count() ? 2000 : 500) /
			 100);
}

Test(leak, kept_or_dropped_and_followed_by_much_other_work)
{
	expect_always_growing(before_a_long_evaluation);
}

/* Up to `room` results are in flight, of sizes that vary a thousandfold. */
static void one_in_many(void)
{
	uint64_t period = random_scale(10, 50);
	uint64_t room = random_scale(1, 100);
	uint64_t steps = random_between(gmt_max(20 * period, 12 * room), 3000);
	bool is_full = random_one_in(2);
	for (uint64_t step = 0; step < steps; step++) {
		program_step();
		(step % period ? site_keep
			       : site_allocate)(random_scale(1, 1000) * program.unit_bytes);
		for (size_t most = is_full ? room : random_between(0, room);
		     site_kept_count() > most;)
			site_drop_oldest();
	}
}

Test(leak, one_result_in_many_amid_heavy_noise_or_behind_a_full_cache)
{
	expect_always_growing(one_in_many);
}

static void under_a_sawtooth(void)
{
	uint64_t tooth = random_scale(4, 100);
	program.step_events = random_scale(4, 300);
	for (uint64_t teeth = random_scale(8, 4000 / tooth); teeth; teeth--) {
		uint64_t survivor = site_allocate(program.unit_bytes);
		leak_at_each_step(tooth);
		site_use_all();
		site_use(survivor);
		if (teeth > 1 || random_one_in(2))
			site_drop_all();
	}
}

Test(leak, under_a_sawtooth)
{
	expect_always_growing(under_a_sawtooth);
}

static void on_a_base(void)
{
	uint64_t steps = random_scale(50, 500);
	program.sees_use = true;
	program.step_events = random_scale(10, 300);
	for (uint64_t left = random_scale(1, steps * program.step_events / 10); left; left--) {
		site_keep(random_scale(1, 100) * program.unit_bytes);
		gmt_clock_count_launch();
	}
	for (; steps; steps--) {
		program_step();
		site_allocate(program.unit_bytes);
	}
	site_use_all();
}

Test(leak, on_top_of_a_large_base_that_is_in_use)
{
	expect_always_growing(on_a_base);
}

static void cleared_after_running_out(void)
{
	uint64_t steps = random_scale(20, 200);
	for (uint64_t times = random_scale(1, 10); times; times--) {
		leak_at_each_step(steps);
		gmt_piles_note_failure();
		site_drop_all();
	}
	leak_at_each_step(random_between(0, steps - 1));
	if (random_one_in(2))
		site_drop_all();
	program_maybe_epilogue(500);
}

Test(leak, cleared_whenever_memory_runs_out)
{
	expect_always_growing(cleared_after_running_out);
}

/* A word that is left in a kernel's arguments points into one small block in twenty. */
static void named_by_mistake(void)
{
	program.sees_use = true;
	program.step_events = random_scale(10, 300);
	for (uint64_t step = 1, steps = random_scale(200, 1000); step <= steps; step++) {
		leak_at_each_step(1);
		if (step % 20 == 0)
			site_use(site_kept(random_between(step / 2, step - 1)));
	}
	program_maybe_epilogue(500);
}

Test(leak, with_a_few_blocks_named_by_mistake)
{
	expect_always_growing(named_by_mistake);
}

static void stacked(void)
{
	for (uint64_t steps = random_scale(20, 300); steps; steps--) {
		leak_at_each_step(1);
		site_use_all();
	}
}

Test(leak, list_that_is_stacked_on_every_step)
{
	expect_always_growing(stacked);
}

static void backlog(void)
{
	uint64_t period = random_scale(2, 10);
	for (uint64_t step = 0, steps = random_scale(40 * period, 2000); step < steps; step++) {
		leak_at_each_step(1);
		if (step % period)
			site_drop_oldest();
	}
}

Test(leak, queue_whose_consumer_is_too_slow)
{
	expect_always_growing(backlog);
}

static void handles(void)
{
	program.kind = GMT_KIND_LIBRARY;
	program.is_handles = true;
	program.unit_bytes = 32 * GMT_MIB;
	program_set_up(random_between(0, 4));
	for (uint64_t left = random_scale(10, 200); left; left--)
		site_keep(program.unit_bytes);
}

Test(leak, handles_made_in_a_burst)
{
	expect_always_growing(handles);
}

static void from_floors_alone(void)
{
	program.sees_use = false;
	program.has_only_floors = true;
	(random_one_in(2) ? steady : freed_just_before_exit)();
}

Test(leak, in_a_snapshot_from_an_earlier_release)
{
	expect_always_growing(from_floors_alone);
}

/* The driver takes a page for every so many streams or plans, and the loop may only wait. */
static void in_pages(void)
{
	uint64_t per_page = random_scale(1, 64);
	uint64_t steps = per_page * random_scale(per_page < 8 ? 20 : 5, 2000 / per_page);
	bool only_waits = random_one_in(2);
	program.kind = random_one_in(2) ? GMT_KIND_STREAM : GMT_KIND_LIBRARY;
	program.unit_bytes = 2 * GMT_MIB;
	program.step_events = only_waits ? 1 : program.step_events;
	program_maybe_set_up(steps, 100);
	for (uint64_t step = 0; step < steps; step++) {
		if (step % per_page == 0)
			site_keep(program.unit_bytes);
		if (only_waits)
			gmt_clock_count_wait();
		else
			program_step();
	}
}

Test(leak, streams_and_plans_in_pages_of_2_mib)
{
	expect_always_growing(in_pages);
}
