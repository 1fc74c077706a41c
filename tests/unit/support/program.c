#include "program.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

#include "tracer/core/fork.h"

enum role { WATCHED, SET_UP, STEP, EPILOGUE, ROLE_COUNT };
enum { RUNS = 1000, QUEUE_ROOM = 4 * PROGRAM_MAX_STEPS, TEMPORARIES = 3 };

struct program program;

static struct gmt_callsite callsites[ROLE_COUNT];
static uint64_t queue[QUEUE_ROOM];
static size_t oldest, next;
static uint64_t replaced;
static uint64_t latest_block;

static struct gmt_site_record *site_of(enum role role)
{
	static const struct gmt_node constructor;
	callsites[role].operation_builds = program.builds && role != EPILOGUE;
	callsites[role].operation = callsites[role].operation_builds ? &constructor : NULL;
	return gmt_site_get((struct gmt_site_key){
		.callsite = &callsites[role],
		.gpu = gmt_gpu_by_ordinal(0),
		.kind = role == WATCHED ? program.kind : GMT_KIND_TENSOR,
	});
}

uint64_t site_allocate(uint64_t bytes)
{
	/* Only its start matters, since site_use() does not go by addresses. */
	struct gmt_block block = { .address = ++latest_block * 512,
				   .bytes = bytes,
				   .site = site_of(WATCHED),
				   .is_hidden = !program.sees_use };
	gmt_blocks_add(GMT_SPACE_HANDLE, latest_block, block);
	return latest_block;
}

void site_free(uint64_t block)
{
	gmt_blocks_take(GMT_SPACE_HANDLE, block, NULL);
}

void site_use(uint64_t block)
{
	if (program.sees_use)
		gmt_blocks_find(GMT_SPACE_HANDLE, block)->used_event = gmt_clock_events();
}

size_t site_live_count(void)
{
	return site_of(WATCHED)->facts.count;
}

uint64_t site_keep(uint64_t bytes)
{
	if (site_kept_count() == QUEUE_ROOM)
		cr_assert_fail("the scenario keeps too many blocks");
	return queue[next++ % QUEUE_ROOM] = site_allocate(bytes);
}

uint64_t site_kept(size_t index)
{
	return queue[(oldest + index) % QUEUE_ROOM];
}

void site_use_all(void)
{
	gmt_clock_count_launch();
	for (size_t i = 0; i < site_kept_count(); i++)
		site_use(site_kept(i));
}

void site_drop_oldest(void)
{
	site_free(queue[oldest++ % QUEUE_ROOM]);
}

void site_drop_newest(void)
{
	site_free(queue[--next % QUEUE_ROOM]);
}

void site_drop_all(void)
{
	for (bool backwards = random_one_in(2); site_kept_count();)
		(backwards ? site_drop_newest : site_drop_oldest)();
	if (replaced)
		site_free(replaced);
	replaced = 0;
}

size_t site_kept_count(void)
{
	return next - oldest;
}

static uint64_t replace(uint64_t bytes, bool copies)
{
	uint64_t block = site_allocate(bytes);
	gmt_clock_count_launch();
	site_use(block);
	if (replaced && copies)
		site_use(replaced);
	if (replaced)
		site_free(replaced);
	return replaced = block;
}

uint64_t site_replace(uint64_t bytes)
{
	return replace(bytes, false);
}

uint64_t site_extend(uint64_t bytes)
{
	return replace(bytes, true);
}

void site_temporary(uint64_t bytes)
{
	uint64_t block = site_allocate(bytes);
	gmt_clock_count_launch();
	site_free(block);
}

static void work(enum role role, uint64_t events)
{
	uint64_t temporaries = gmt_min((events + 1) / 2, TEMPORARIES);
	for (uint64_t i = temporaries; i < events; i++)
		gmt_clock_count_launch();
	for (uint64_t i = 0; i < temporaries; i++) {
		gmt_site_allocate(site_of(role), GMT_GIB);
		gmt_site_free(site_of(role), GMT_GIB);
	}
}

void program_set_up(uint64_t events)
{
	work(SET_UP, events);
}

void program_step(void)
{
	uint64_t spread = program.step_events / 4;
	work(STEP, random_between(program.step_events - spread, program.step_events + spread));
}

void program_epilogue(uint64_t events)
{
	work(EPILOGUE, events);
}

void program_maybe_set_up(uint64_t steps, uint64_t percent)
{
	if (random_one_in(2))
		program_set_up(random_between(0, steps * program.step_events * percent / 100));
}

void program_maybe_epilogue(uint64_t percent)
{
	if (random_one_in(2))
		program_epilogue(random_between(0, gmt_clock_events() * percent / 100));
}

static void free_block(const struct gmt_live_block *live, void *data)
{
	(void)data;
	gmt_blocks_take(live->space, live->key, NULL);
}

void program_start(uint64_t seed)
{
	gmt_blocks_visit(free_block, NULL);
	gmt_fork_reset();
	oldest = next = replaced = latest_block = 0;
	random_seed(seed);
	program = (struct program){ .kind = GMT_KIND_TENSOR, .has_ended = true };
	program.step_events = random_scale(1, 300);
	program.unit_bytes = random_scale(512, 256 * GMT_MIB);
	program.sees_use = !random_one_in(4);
}

/* What a dump would hold of the watched site. */
struct reading {
	struct gmt_arena arena;
	struct gmt_history history;
	struct gmt_site site;
	GMT_LIST(struct gmt_block) blocks;
	struct gmt_series series;
};

static void copy_block(const struct gmt_live_block *live, void *data)
{
	struct reading *reading = data;
	GMT_PUSH(&reading->arena, reading->blocks, live->block);
}

static void read_site(struct reading *reading)
{
	struct gmt_site *site = &reading->site;
	struct gmt_snapshot snapshot = { .sites = { site, 1 } };
	gmt_site_read(site_of(WATCHED), gmt_clock_events(), site, &reading->history);
	site->floors.items = reading->history.floors;
	site->floors.count = gmt_history_windows(&reading->history);
	site->use_is_known = program.sees_use;
	gmt_blocks_visit(copy_block, reading);
	gmt_piles_export(&reading->arena, &snapshot, site_of(WATCHED));
	gmt_piles_count(&reading->arena, &snapshot, reading->blocks.items, reading->blocks.count);
	reading->series = (struct gmt_series){
		.site = site,
		.events = gmt_clock_events(),
		.window_events = UINT64_C(1) << reading->history.shift,
		.has_ended = program.has_ended,
		.is_handles = program.is_handles,
	};
	GMT_EACH(pile, snapshot.piles) {
		if (!program.has_only_floors)
			*(pile->freed_event ? &reading->series.dropped : &reading->series.live) =
				pile;
	}
}

struct gmt_growth program_judge(void)
{
	struct reading reading = { 0 };
	read_site(&reading);
	struct gmt_growth growth = gmt_growth_judge(&reading.series);
	gmt_arena_finish(&reading.arena);
	return growth;
}

static void describe_run(char *text, size_t size, uint64_t seed)
{
	struct reading reading = { 0 };
	read_site(&reading);
	const struct gmt_site *site = &reading.site;
	struct gmt_growth growth = program_judge();
	int used =
		snprintf(text, size,
			 "seed %" PRIu64 ": trend %d, use %d of %d, by births %d, %" PRIu64
			 " passes from %" PRIu64 " to %" PRIu64 "; %" PRIu64
			 " events, the last at %" PRIu64 ", %" PRIu64 " bursts, floors in units:",
			 seed, growth.trend, growth.use, program.sees_use, growth.is_by_births,
			 growth.passes, growth.first_event, growth.last_event, gmt_clock_events(),
			 site->last_event, site->bursts);
	for (size_t i = 0; i < site->floors.count && (size_t)used < size; i++)
		used += snprintf(text + used, size - (size_t)used, " %.4g",
				 (double)site->floors.items[i] / (double)program.unit_bytes);
	gmt_arena_finish(&reading.arena);
}

void expect_growing_between(void (*scenario)(void), unsigned least, unsigned most)
{
	char examples[2][1024] = { "", "" };
	uint64_t runs = random_rounds(RUNS);
	uint64_t growing = 0;
	for (uint64_t seed = 1; seed <= runs; seed++) {
		program_start(seed);
		scenario();
		bool is_growing = program_judge().trend == GMT_TREND_GROWING;
		growing += is_growing;
		if (!examples[is_growing][0])
			describe_run(examples[is_growing], sizeof(examples[0]), seed);
	}
	cr_expect_geq(growing * 1000, least * runs, "%s: %" PRIu64 " of %" PRIu64 " missed, as %s",
		      criterion_current_test->name, runs - growing, runs, examples[false]);
	cr_expect_leq(growing * 1000, most * runs, "%s: %" PRIu64 " of %" PRIu64 " flagged, as %s",
		      criterion_current_test->name, growing, runs, examples[true]);
}
