/* Runs that the growth rule must not flag. The ranges here are the envelope that growth.h states.
 */
#include <criterion/criterion.h>

#include "support/program.h"

/* Where chance decides what is kept, it now and then draws the very history of a leak. */
static void expect_growing_only_by_chance(void (*scenario)(void))
{
	expect_growing_between(scenario, 0, 1);
}

static uint64_t varied_bytes(uint64_t spread)
{
	return random_scale(program.unit_bytes, spread * program.unit_bytes);
}

/* Half of the time, all blocks are of one size. */
static uint64_t draw_spread(void)
{
	return random_one_in(2) ? 1 : random_scale(2, 16);
}

static void finish(void)
{
	if (random_one_in(2))
		site_drop_all();
	program_maybe_epilogue(random_scale(1, 50));
}

static void fill_with_work(void)
{
	uint64_t spread = draw_spread();
	for (uint64_t left = random_scale(2, 1000); left; left--) {
		site_keep(varied_bytes(spread));
		program_step();
	}
}

static void model_in_constructors(void)
{
	program.builds = true;
	program.step_events = random_between(1, 8);
	fill_with_work();
	finish();
}

Test(healthy, building_a_model_whatever_follows)
{
	expect_never_growing(model_in_constructors);
}

static void uploaded(void)
{
	uint64_t spread = draw_spread();
	uint64_t items = random_scale(2, 2000);
	program_maybe_set_up(items, 10);
	for (; items; items--) {
		site_use(site_keep(varied_bytes(spread)));
		gmt_clock_count_wait();
	}
	finish();
}

Test(healthy, data_uploaded_up_front_whatever_follows)
{
	expect_never_growing(uploaded);
}

static void prepared(void)
{
	fill_with_work();
	/* Where use is seen, however little work follows. */
	program_epilogue(program.sees_use
				 ? random_scale(1, gmt_clock_events())
				 : gmt_max(gmt_clock_events() * random_scale(50, 500) / 100, 20));
	site_use_all();
	finish();
}

Test(healthy, data_or_weights_prepared_by_kernels_and_then_used)
{
	expect_never_growing(prepared);
}

static void fill_and_hold(uint64_t spread, uint64_t fill_percent, bool evicts)
{
	uint64_t period = random_scale(1, 10);
	uint64_t pushes = random_scale(40, 2000 / period);
	uint64_t room = random_between(1, pushes * fill_percent / 100);
	program_maybe_set_up(pushes * period, 50);
	for (uint64_t step = 0; step < pushes * period; step++) {
		program_step();
		if (step % period == 0 && (evicts || site_kept_count() < room))
			site_keep(varied_bytes(spread));
		if (site_kept_count() > room)
			site_drop_oldest();
	}
	finish();
}

static void ring(void)
{
	fill_and_hold(1, 75, true);
}

Test(healthy, ring_buffer)
{
	expect_never_growing(ring);
}

static void uneven_ring(void)
{
	fill_and_hold(random_scale(2, 4), 60, true);
}

Test(healthy, ring_buffer_of_varying_sizes)
{
	expect_growing_only_by_chance(uneven_ring);
}

static void capped_list(void)
{
	fill_and_hold(draw_spread(), 75, false);
}

Test(healthy, list_that_stops_at_a_limit)
{
	expect_never_growing(capped_list);
}

static void requests(void)
{
	uint64_t shortest = random_scale(4, 100);
	uint64_t longest = shortest * random_scale(1, 8);
	bool concatenates = random_one_in(2);
	program_maybe_set_up(longest, 100);
	for (uint64_t left = random_scale(3, 4000 / longest); left; left--) {
		uint64_t tokens = random_between(shortest, longest);
		site_drop_all();
		if (left == 1 && random_one_in(2))
			tokens = random_between(1, tokens);
		for (uint64_t token = 1; token <= tokens; token++) {
			program_step();
			if (concatenates)
				site_extend(token * program.unit_bytes);
			else
				site_keep(program.unit_bytes);
		}
	}
	finish();
}

Test(healthy, cache_for_each_request_even_if_the_run_ends_in_one)
{
	expect_never_growing(requests);
}

static void evaluations(void)
{
	uint64_t batches = random_scale(4, 200);
	uint64_t training = random_one_in(4) ? 0 : random_scale(1, 400);
	uint64_t epochs = random_scale(3, 3000 / (batches + training));
	/* As in `results = evaluate()`, where the old results outlive the making of the new. */
	uint64_t survivors = random_one_in(2) ? batches : 0;
	for (; epochs; epochs--) {
		while (site_kept_count() > survivors)
			site_drop_oldest();
		program_set_up(training * program.step_events);
		for (uint64_t batch = 0; batch < batches; batch++) {
			program_step();
			site_keep(program.unit_bytes);
		}
	}
	finish();
}

Test(healthy, evaluation_results_dropped_each_epoch)
{
	expect_never_growing(evaluations);
}

static void random_shapes(void)
{
	uint64_t steps = random_scale(30, 2000);
	uint64_t spread = random_scale(2, 1000);
	program_maybe_set_up(steps, 50);
	for (; steps; steps--) {
		site_replace(varied_bytes(spread));
		program_step();
	}
	finish();
}

Test(healthy, batches_of_random_shapes)
{
	expect_never_growing(random_shapes);
}

static void cycling_shapes(void)
{
	uint64_t steps = random_scale(30, 2000);
	uint64_t shapes = random_scale(2, steps / 2);
	uint64_t stride = random_one_in(2) ? 1 : random_between(1, shapes);
	uint64_t smallest = random_scale(1, 100);
	program_maybe_set_up(steps, 50);
	for (uint64_t step = 0; step < steps; step++) {
		site_replace((smallest + step * stride % shapes) * program.unit_bytes);
		program_step();
	}
	finish();
}

Test(healthy, batches_sorted_by_length_or_in_a_cycle)
{
	expect_never_growing(cycling_shapes);
}

static void workspace(void)
{
	uint64_t steps = random_scale(50, 2000);
	uint64_t spread = random_scale(2, 1000);
	bool large_is_rare = random_one_in(2);
	uint64_t largest = 0;
	program_maybe_set_up(steps, 50);
	for (; steps; steps--) {
		uint64_t bytes = large_is_rare ? varied_bytes(spread)
					       : random_between(1, spread * program.unit_bytes);
		if (bytes > largest)
			site_replace(largest = bytes);
		program_step();
	}
	finish();
}

/* It rises only a handful of times, so chance spaces those evenly more often. */
Test(healthy, largest_yet_workspace)
{
	expect_growing_between(workspace, 0, 3);
}

static void fill_cache(uint64_t keys, uint64_t steps, bool is_skewed)
{
	uint64_t cached[PROGRAM_MAX_STEPS] = { 0 };
	uint64_t spread = draw_spread();
	program_maybe_set_up(steps, 50);
	for (; steps; steps--) {
		uint64_t key = is_skewed ? random_scale(1, keys) : random_between(1, keys);
		program_step();
		if (!cached[key])
			cached[key] = site_keep(varied_bytes(spread));
		site_use(cached[key]);
	}
	finish();
}

static void fixed_keys(void)
{
	uint64_t keys = random_scale(2, 400);
	fill_cache(keys, random_scale(gmt_max(5 * keys, 50), 3000), false);
}

Test(healthy, cache_over_a_fixed_set_of_keys)
{
	expect_growing_only_by_chance(fixed_keys);
}

static void skewed_keys(void)
{
	uint64_t keys = random_scale(2, 200);
	fill_cache(keys, random_scale(gmt_max(10 * keys, 100), 3000), true);
}

Test(healthy, cache_whose_keys_are_mostly_rare)
{
	expect_growing_only_by_chance(skewed_keys);
}

static void least_recently_used(void)
{
	uint64_t room = random_scale(2, 100);
	uint64_t keys = room * random_scale(2, 20);
	uint64_t steps = random_scale(gmt_max(4 * room, 50), 2000);
	uint64_t spread = random_scale(1, 4);
	uint64_t last_use[PROGRAM_MAX_STEPS] = { 0 };
	uint64_t blocks[PROGRAM_MAX_STEPS] = { 0 };
	uint64_t held[100] = { 0 }, count = 0;
	program_maybe_set_up(steps, 50);
	for (uint64_t step = 1; step <= steps; step++) {
		uint64_t key = random_between(1, keys);
		program_step();
		if (!last_use[key]) {
			uint64_t slot = count < room ? count++ : 0;
			blocks[key] = site_allocate(varied_bytes(spread));
			if (site_live_count() > room) {
				for (uint64_t i = 1; i < count; i++)
					slot = last_use[held[i]] < last_use[held[slot]] ? i : slot;
				last_use[held[slot]] = 0;
				site_free(blocks[held[slot]]);
			}
			held[slot] = key;
		}
		site_use(blocks[key]);
		last_use[key] = step;
	}
	finish();
}

Test(healthy, least_recently_used_cache)
{
	expect_growing_only_by_chance(least_recently_used);
}

/* Requests in flight: each step may start one, and each one may end at any step. */
static void random_lifetimes(void)
{
	uint64_t steps = random_scale(100, 2000);
	uint64_t lifetime = random_scale(2, steps / 20);
	uint64_t spread = draw_spread();
	program_maybe_set_up(steps, 50);
	for (; steps; steps--) {
		program_step();
		if (random_one_in(2))
			site_keep(varied_bytes(spread));
		for (size_t left = site_kept_count(); left; left--)
			if (random_one_in(lifetime))
				site_drop_oldest();
	}
	finish();
}

Test(healthy, blocks_with_random_lifetimes)
{
	expect_never_growing(random_lifetimes);
}

/* As above, but any of them may be the one to end, so a few live long by chance. */
static void replaced_at_random(void)
{
	uint64_t blocks[256] = { 0 };
	uint64_t room = random_scale(4, GMT_LENGTH(blocks));
	uint64_t steps = random_scale(gmt_max(3 * room, 100), 2000);
	program_maybe_set_up(steps, 50);
	for (uint64_t step = 0; step < steps; step++) {
		uint64_t slot = step < room ? step : random_between(0, room - 1);
		program_step();
		site_free(blocks[slot]);
		blocks[slot] = site_allocate(program.unit_bytes);
	}
}

Test(healthy, reservoir_whose_entries_are_replaced_at_random)
{
	expect_never_growing(replaced_at_random);
}

static void ever_larger(void)
{
	uint64_t bytes = random_between(1, 1000) * program.unit_bytes;
	uint64_t blocks = random_one_in(2) ? 1 : random_scale(2, 16);
	for (uint64_t steps = random_scale(10 * blocks, 2000); steps; steps--) {
		site_use(site_keep(bytes += program.unit_bytes));
		program_step();
		if (site_kept_count() > blocks)
			site_drop_oldest();
	}
	finish();
}

Test(healthy, ever_larger_batches_or_models)
{
	expect_growing_between(ever_larger, 0, 0);
}

static void one_answer(void)
{
	bool concatenates = random_one_in(2);
	program.sees_use = true;
	program.step_events = random_scale(4, 300);
	for (uint64_t token = 1, tokens = random_scale(10, 500); token <= tokens; token++) {
		uint64_t block = concatenates ? site_extend(token * program.unit_bytes)
					      : site_keep(program.unit_bytes);
		program_step();
		site_use_all();
		site_use(block);
	}
	if (!concatenates || random_one_in(2))
		site_drop_all();
}

Test(healthy, one_long_generation)
{
	expect_never_growing(one_answer);
}

static void gathered(void)
{
	program.sees_use = true;
	program_maybe_set_up(500, 100);
	fill_with_work();
	site_use_all();
	finish();
}

Test(healthy, results_gathered_and_used)
{
	expect_never_growing(gathered);
}

static void copied_at_the_end(void)
{
	uint64_t tensors = random_scale(4, 500);
	program_set_up(tensors * random_scale(10, 200));
	for (; tensors; tensors--) {
		site_keep(program.unit_bytes);
		gmt_clock_count_launch();
	}
	finish();
}

Test(healthy, one_copy_of_the_weights_after_training)
{
	expect_never_growing(copied_at_the_end);
}

static void first_evaluation(void)
{
	uint64_t batches = random_scale(4, 200);
	program.has_ended = false;
	program_set_up(batches * (program.step_events + 1) * random_scale(4, 20));
	for (; batches; batches--) {
		program_step();
		site_keep(program.unit_bytes);
	}
}

Test(healthy, looked_at_during_its_first_evaluation)
{
	expect_never_growing(first_evaluation);
}

/* Each step keeps an activation of every layer until its backward pass. */
static void batch_too_large(void)
{
	uint64_t layers = random_scale(4, 100);
	program.sees_use = true;
	for (uint64_t steps = random_scale(1, 20); steps; steps--) {
		for (uint64_t layer = 0; layer < layers; layer++) {
			program_step();
			site_keep(program.unit_bytes);
		}
		site_use_all();
		site_drop_all();
	}
	for (layers = random_between(1, layers); layers; layers--) {
		program_step();
		site_keep(100 * program.unit_bytes);
	}
	gmt_piles_note_failure();
	finish();
}

Test(healthy, step_that_runs_out_of_memory)
{
	expect_never_growing(batch_too_large);
}

static void pool_of_handles(void)
{
	program.kind = GMT_KIND_LIBRARY;
	program.is_handles = true;
	for (uint64_t left = random_scale(2, 200); left; left--)
		site_keep(program.unit_bytes);
	program_maybe_epilogue(200);
	site_drop_all();
}

Test(healthy, handles_made_in_a_burst_and_destroyed)
{
	expect_never_growing(pool_of_handles);
}

static void lazily_loaded_code(void)
{
	uint64_t phases = random_between(1, 7);
	uint64_t steps = random_scale(1, 300);
	program.kind = GMT_KIND_MODULE;
	for (; phases; phases--) {
		site_keep(2 * GMT_MIB);
		for (uint64_t step = 0; step < steps; step++)
			program_step();
	}
}

Test(healthy, code_loaded_at_each_of_a_few_phases)
{
	expect_never_growing(lazily_loaded_code);
}
