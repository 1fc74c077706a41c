/* What the ledger keeps for pictures: the step of a peak, and what each high was made of. */
#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/dump/episode.h"
#include "tracer/dump/high_shares.h"
#include "tracer/ledger/backward.h"
#include "tracer/ledger/recent.h"

enum { SITES = 6, WEIGHTS = 0, FORWARD = 1, BACKWARD = 2, KEYS = 32 };

static struct gmt_callsite callsites[SITES];
static struct gmt_arena arena;
static struct gmt_dump dump;

static struct gmt_site_record *site_of(size_t site)
{
	static const struct gmt_tag in_module = { .module_class = "Layer" };
	callsites[FORWARD].tag = &in_module;
	struct gmt_site_record *record =
		gmt_site_get((struct gmt_site_key){ .gpu = gmt_gpu_by_ordinal(0),
						    .callsite = &callsites[site],
						    .kind = GMT_KIND_TENSOR });
	record->export_index = (uint32_t)site;
	return record;
}

static void make(size_t site, uint64_t key, uint64_t bytes)
{
	gmt_blocks_add_tensor(site_of(site), key, bytes, false);
}

static void drop(uint64_t key)
{
	gmt_blocks_take(GMT_SPACE_TENSOR, key, NULL);
}

static void begin_dump(void)
{
	gmt_arena_finish(&arena);
	dump = (struct gmt_dump){ .arena = &arena, .snapshot.events = gmt_clock_events() };
}

static void end_dump(void)
{
	GMT_EACH(reference, dump.references)
		*reference->index = reference->site->export_index;
}

static const struct gmt_episode *episode(void)
{
	begin_dump();
	gmt_episode_export(&dump, gmt_gpu_by_ordinal(0));
	end_dump();
	cr_assert_eq(dump.snapshot.episodes.count, 1);
	return dump.snapshot.episodes.items;
}

static void finish(void)
{
	gmt_arena_finish(&arena);
}

TestSuite(episode, .fini = finish);

static void forward(uint64_t layers, uint64_t bytes)
{
	for (uint64_t i = 0; i < layers; i++)
		make(FORWARD, 100 + i, bytes);
}

static void step(uint64_t layers, uint64_t bytes)
{
	forward(layers, bytes);
	gmt_backward_note(GMT_BACKWARD_BEGINS);
	make(BACKWARD, 2, bytes);
	for (uint64_t i = layers; i > 0; i--)
		drop(100 + i - 1);
	drop(2);
	gmt_backward_note(GMT_BACKWARD_ENDS);
}

static uint64_t bytes_at_climax(const struct gmt_episode *found)
{
	uint64_t bytes = 0;
	GMT_EACH(life, found->lives) {
		if (life->born <= found->climax && (!life->freed || life->freed > found->climax))
			bytes += life->bytes;
	}
	return bytes;
}

Test(episode, the_peak_step_outlasts_the_ring)
{
	make(WEIGHTS, 1, 1000);
	for (size_t i = 0; i < GMT_RECENT_CHANGES; i++)
		step(4, i == 5000 ? 300 : 100);
	const struct gmt_episode *found = episode();
	cr_expect(found->changes == 10 && found->climax == 5 && !found->failure_event);
	cr_expect(found->backward_first == 5 && found->backward_last == 10);
	cr_expect_eq(found->steady_bytes, 1000);
	cr_expect_eq(found->live_highs.items[4], 2500);
	cr_assert_eq(found->lives.count, 5);
	for (uint32_t i = 0; i < 4; i++) {
		const struct gmt_life *life = &found->lives.items[i];
		cr_expect(life->site == FORWARD && life->bytes == 300);
		cr_expect(life->born == i + 1 && life->freed == 9 - i);
	}
}

Test(episode, a_failure_takes_the_place_of_the_peak_until_there_is_a_higher_one)
{
	make(WEIGHTS, 1, 1000);
	step(4, 300);
	forward(3, 200);
	gmt_recent_failed(gmt_gpu_by_ordinal(0), 77);
	for (size_t i = 0; i < GMT_RECENT_CHANGES; i++)
		step(4, 100);
	const struct gmt_episode *found = episode();
	cr_expect(found->failure_event == 77 && found->changes == 3 && found->climax == 3);
	cr_expect_eq(bytes_at_climax(found), 600);

	step(4, 400);
	cr_expect_eq(episode()->failure_event, 0);
}

Test(episode, a_peak_that_a_small_block_makes_is_found)
{
	make(WEIGHTS, 1, GMT_GIB);
	step(4, GMT_MIB);
	forward(5, GMT_MIB);
	make(FORWARD, 3, 1);
	drop(104);
	const struct gmt_episode *found = episode();
	cr_expect(found->climax == 5 && found->changes == 6);
	cr_expect_eq(found->lives.count, 5);
}

Test(episode, a_long_step_is_thinned_out_and_its_course_is_kept)
{
	step(1, 100);
	step(4000, 100);
	const struct gmt_episode *found = episode();
	cr_expect_eq(found->lives.count, 1500);
	cr_expect_eq(found->live_highs.count, 256);
	uint64_t highest = 0;
	GMT_EACH(high, found->live_highs)
		highest = gmt_max(highest, *high);
	cr_expect_eq(highest, 4001 * 100);
}

Test(episode, births_are_matched_when_their_numbers_wrap)
{
	make(WEIGHTS, 1, 1000);
	for (size_t i = 0; i < GMT_BIRTH_MASK / 4 - 1; i++)
		gmt_recent_freed(site_of(WEIGHTS), 1, gmt_recent_born(site_of(WEIGHTS), 1));
	step(4, 100);
	const struct gmt_episode *found = episode();
	cr_assert_eq(found->lives.count, 5);
	GMT_EACH(life, found->lives)
		cr_expect(life->born && life->freed);
}

static void check_shares_add_up_to_highs(void)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_device device = { 0 };
	begin_dump();
	gmt_highs_export(&gpu->highs, dump.snapshot.events, &arena, &device);
	gmt_sites_freeze(&arena);
	gmt_high_shares_export(&dump, gpu, &device);
	gmt_sites_thaw();
	end_dump();
	for (uint32_t window = 0; window < device.live_highs.count; window++) {
		uint64_t bytes[SITES], sum = 0;
		for (size_t site = 0; site < SITES; site++) {
			struct gmt_site facts;
			struct gmt_history history;
			gmt_site_read(site_of(site), dump.snapshot.events, &facts, &history);
			bytes[site] = history.floors[window];
		}
		GMT_EACH(row, device.high_shares)
			bytes[row->site] = 0;
		GMT_EACH(row, device.high_shares)
			bytes[row->site] = row->window <= window ? row->bytes : bytes[row->site];
		for (size_t site = 0; site < SITES; site++)
			sum += bytes[site];
		cr_assert_eq(sum, device.live_highs.items[window], "window %u", window);
	}
}

Test(episode, shares_add_up_to_each_windows_high)
{
	for (uint64_t seed = 1; seed <= random_rounds(40); seed++) {
		random_seed(seed);
		make(0, 1, GMT_MIB);
		for (uint64_t i = random_scale(1, 3000); i > 0; i--) {
			uint64_t key = random_between(1, KEYS);
			if (random_one_in(2))
				drop(key);
			else
				make(random_scale(1, SITES) - 1, key,
				     random_between(1, 9) * GMT_MIB);
			if (random_one_in(50))
				gmt_counters.events += random_scale(1, 2000);
			if (random_one_in(200))
				check_shares_add_up_to_highs();
		}
		check_shares_add_up_to_highs();
	}
}
