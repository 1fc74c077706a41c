/* Entries are read in the order in which one led to the next, whatever the threads and the clock
 * do. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "support/random.h"
#include "tracer/core/fork.h"
#include "tracer/ledger/lanes.h"

enum { RUNNERS = 12, MANY = 50000, REAL = -1 };

static _Atomic int step_ns = REAL;

int real_clock(clockid_t clock, struct timespec *now) __asm__("__real_clock_gettime");
int test_clock(clockid_t clock, struct timespec *now) __asm__("__wrap_clock_gettime");
int test_clock(clockid_t clock, struct timespec *now)
{
	static _Atomic long ns;
	if (step_ns == REAL || clock != CLOCK_MONOTONIC)
		return real_clock(clock, now);
	long reading = atomic_fetch_add(&ns, step_ns);
	*now = (struct timespec){ reading / 1000000000, reading % 1000000000 };
	return 0;
}

static uint64_t written_count;
static uint64_t read_count;
static uint64_t misplaced_count;

static void read_all(void)
{
	const struct gmt_entry *entries[7];
	gmt_lock();
	if (gmt_lanes_open()) {
		for (size_t count; (count = gmt_lanes_read(entries, GMT_LENGTH(entries)));)
			for (size_t i = 0; i < count; i++)
				misplaced_count +=
					((const uint64_t *)entries[i])[entries[i]->words - 1] !=
					++read_count;
		gmt_lanes_close();
	}
	gmt_unlock();
}

static void finish(struct gmt_writing writing, uint16_t words, uint64_t number)
{
	if (!writing.lane)
		abort();
	*(struct gmt_entry *)writing.entry = (struct gmt_entry){ .words = words };
	((uint64_t *)writing.entry)[words - 1] = number;
	gmt_lane_end(writing.lane, words, true);
}

static void write_next(uint16_t words)
{
	finish(gmt_lane_begin(words, read_all), words, ++written_count);
}

static bool is_shared(void)
{
	return gmt_turn.number & 1;
}

static sem_t batons[RUNNERS];
static uint64_t legs_left;
static uint64_t longest_leg;
static atomic_bool is_over;

static void *run_legs(void *baton)
{
	while (sem_wait(baton), legs_left) {
		for (uint64_t left = random_between(1, longest_leg); left; left--)
			write_next(random_one_in(500) ? GMT_MAX_ENTRY_WORDS
						      : (uint16_t)random_between(2, 9));
		legs_left--;
		sem_post(&batons[random_between(0, RUNNERS - 1)]);
	}
	for (size_t i = 0; i < RUNNERS; i++)
		sem_post(&batons[i]);
	return NULL;
}

static void *keep_reading(void *unused)
{
	while (!is_over)
		read_all();
	return unused;
}

static void run_relay(uint64_t legs, uint64_t longest, bool has_reader)
{
	pthread_t threads[RUNNERS + 1];
	legs_left = legs;
	longest_leg = longest;
	is_over = !has_reader;
	for (size_t i = 0; i < RUNNERS; i++)
		sem_init(&batons[i], 0, i == 0);
	for (size_t i = 0; i <= RUNNERS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL,
					    i < RUNNERS ? run_legs : keep_reading,
					    &batons[i % RUNNERS]),
			     0);
	for (size_t i = 0; i < RUNNERS; i++)
		pthread_join(threads[i], NULL);
	is_over = true;
	pthread_join(threads[RUNNERS], NULL);
	read_all();
	cr_assert_eq(read_count, written_count);
	cr_assert_eq(gmt_clock_present(), written_count);
	cr_assert_eq(misplaced_count, 0);
}

Test(lanes, threads_share_the_turn_only_while_they_often_hand_over)
{
	random_seed(1);
	step_ns = 20;
	for (size_t round = 0; round < 4; round++) {
		run_relay(4000, 2, round % 2);
		cr_assert(is_shared());
		run_relay(40, 2000, round % 2);
		cr_assert_not(is_shared());
	}
}

Test(lanes, keep_their_order_on_the_real_clock)
{
	random_seed(2);
	run_relay(20000, 2, false);
	run_relay(20000, 2, true);
}

Test(lanes, a_clock_that_stands_still_or_is_slow_to_read_is_not_used)
{
	random_seed(3);
	for (step_ns = 0; step_ns <= 1000; step_ns += 1000) {
		run_relay(4000, 2, false);
		cr_assert_not(is_shared());
	}
}

Test(lanes, a_signal_handler_may_write_in_the_middle_of_an_entry)
{
	const struct gmt_lane *used[2];
	for (size_t i = 0; i < 100; i++) {
		struct gmt_writing interrupted = gmt_lane_begin(4, read_all);
		write_next(2);
		read_all();
		finish(interrupted, 4, ++written_count);
		read_all();
		if (i < 2)
			used[i] = interrupted.lane;
		cr_assert_eq(interrupted.lane, used[i % 2], "the lane that was left is used again");
	}
	cr_expect_eq(read_count, 200);
	cr_expect_eq(misplaced_count, 0);
}

Test(lanes, an_entry_that_is_never_finished_holds_nothing_up)
{
	gmt_lane_begin(4, read_all);
	for (size_t i = 0; i < MANY; i++)
		write_next(2);
	read_all();
	cr_expect_eq(read_count, MANY);
	cr_expect_eq(misplaced_count, 0);
}

Test(lanes, a_child_leaves_out_the_entry_that_its_fork_interrupted)
{
	struct gmt_writing interrupted = gmt_lane_begin(4, read_all);
	gmt_fork_reset();
	finish(interrupted, 4, 99);
	write_next(2);
	read_all();
	cr_expect_eq(read_count, 1);
	cr_expect_eq(misplaced_count, 0);
}

static void *write_one(void *unused)
{
	(void)unused;
	write_next(2);
	return gmt_thread.lane;
}

/* The kernel may still know a thread for a moment after it has been joined. */
Test(lanes, threads_that_end_leave_their_lanes_to_later_ones)
{
	enum { THREADS = 2000 };
	const struct gmt_lane *first = write_one(NULL);
	for (size_t i = 1; i < THREADS; i++) {
		pthread_t thread;
		void *lane;
		cr_assert_eq(pthread_create(&thread, NULL, write_one, NULL), 0);
		pthread_join(thread, &lane);
		cr_assert_neq(lane, first);
		cr_assert_lt((const struct gmt_lane *)lane - first, 16);
	}
	read_all();
	cr_expect_eq(read_count, THREADS);
	cr_expect_eq(misplaced_count, 0);
}
