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
static uint64_t replaced_bytes;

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

void site_allocate(uint64_t bytes)
{
	gmt_site_allocate(site_of(WATCHED), bytes);
}

void site_free(uint64_t bytes)
{
	gmt_site_free(site_of(WATCHED), bytes);
}

size_t site_live_count(void)
{
	return site_of(WATCHED)->facts.count;
}

void site_keep(uint64_t bytes)
{
	if (site_kept_count() == QUEUE_ROOM)
		cr_assert_fail("the scenario keeps too many blocks");
	queue[next++ % QUEUE_ROOM] = bytes;
	site_allocate(bytes);
}

void site_drop_oldest(void)
{
	site_free(queue[oldest++ % QUEUE_ROOM]);
}

void site_drop_all(void)
{
	while (site_kept_count())
		site_drop_oldest();
	if (replaced_bytes)
		site_free(replaced_bytes);
	replaced_bytes = 0;
}

size_t site_kept_count(void)
{
	return next - oldest;
}

void site_replace(uint64_t bytes)
{
	site_allocate(bytes);
	gmt_clock_count_launch();
	if (replaced_bytes)
		site_free(replaced_bytes);
	replaced_bytes = bytes;
}

void site_temporary(uint64_t bytes)
{
	site_allocate(bytes);
	gmt_clock_count_launch();
	site_free(bytes);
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

void program_start(uint64_t seed)
{
	gmt_fork_reset();
	oldest = next = replaced_bytes = 0;
	random_seed(seed);
	program = (struct program){ .kind = GMT_KIND_TENSOR };
	program.step_events = random_scale(1, 300);
	program.unit_bytes = random_scale(512, 256 * GMT_MIB);
}

static struct gmt_series read_series(struct gmt_history *history)
{
	struct gmt_site facts;
	gmt_site_read(site_of(WATCHED), gmt_clock_events(), &facts, history);
	return (struct gmt_series){
		.floors = history->floors,
		.windows = gmt_history_windows(history),
		.window_events = UINT64_C(1) << history->shift,
		.events = gmt_clock_events(),
		.bursts = facts.bursts,
		.last_event = facts.last_event,
		.loop_last_event = facts.loop_last_event,
		.is_bounded = program.kind == GMT_KIND_MODULE,
	};
}

struct gmt_growth program_judge(void)
{
	struct gmt_history history;
	struct gmt_series series = read_series(&history);
	return gmt_growth_judge(&series);
}

static void describe_run(char *text, size_t size, uint64_t seed)
{
	struct gmt_history history;
	struct gmt_series series = read_series(&history);
	int used = snprintf(text, size,
			    "seed %" PRIu64 ": trend %d, %" PRIu64 " events, the last at %" PRIu64
			    ", %" PRIu64 " bursts, floors in units:",
			    seed, program_judge().trend, series.events, series.last_event,
			    series.bursts);
	for (size_t i = 0; i < series.windows && (size_t)used < size; i++)
		used += snprintf(text + used, size - (size_t)used, " %.4g",
				 (double)series.floors[i] / (double)program.unit_bytes);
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
	cr_expect_geq(growing * 1000, least * runs, "%" PRIu64 " of %" PRIu64 " missed, as %s",
		      runs - growing, runs, examples[false]);
	cr_expect_leq(growing * 1000, most * runs, "%" PRIu64 " of %" PRIu64 " flagged, as %s",
		      growing, runs, examples[true]);
}
