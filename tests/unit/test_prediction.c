/* A wrong guess costs time and nothing else, so only these tests would notice one. */
#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/stacks/prediction.h"

enum { STACKS = 400 };

static struct gmt_callsite callsites[STACKS];
static size_t wrong_guesses;

static void allocate_from(size_t stack)
{
	const struct gmt_prediction *guess = gmt_prediction_expected();
	if (guess && guess->callsite == &callsites[stack]) {
		gmt_prediction_follow(guess);
		return;
	}
	wrong_guesses++;
	gmt_prediction_learn(&(struct gmt_prediction){ .callsite = &callsites[stack] });
}

/* Loops in a row, as over a model's layers. Their bodies use some stacks more than once. Returns
 * the number of allocations. */
static size_t run_step(uint64_t seed)
{
	size_t count = 0;
	random_seed(seed);
	for (size_t loop = 0; loop < 4; loop++) {
		size_t body[40];
		size_t length = random_between(1, GMT_LENGTH(body));
		for (size_t i = 0; i < length; i++)
			body[i] = loop * 50 + random_between(0, length / 2);
		for (size_t passes = random_between(1, 24); passes; passes--)
			for (size_t i = 0; i < length; i++, count++)
				allocate_from(body[i]);
	}
	return count;
}

static void run_steps(uint64_t seed, size_t steps)
{
	while (steps--)
		run_step(seed);
}

/* Addresses are hashed, and a collision may cost a few guesses. */
static void expect_learning(void (*prepare)(uint64_t seed))
{
	size_t count = 0;
	size_t wrong = 0;
	for (uint64_t seed = 1; seed <= random_rounds(100); seed++) {
		prepare(seed);
		run_steps(seed, 5);
		wrong_guesses = 0;
		count += run_step(seed);
		wrong += wrong_guesses;
	}
	cr_expect_lt(wrong, count / 1000, "%zu of %zu", wrong, count);
}

static void run_another_program(uint64_t seed)
{
	run_step(~seed);
}

Test(prediction, a_repeated_step_is_guessed_with_the_ends_of_its_loops)
{
	expect_learning(run_another_program);
}

static void interrupt_a_long_run(uint64_t seed)
{
	run_steps(seed, 40);
	for (size_t stack = 300; stack < 310; stack++)
		allocate_from(stack);
}

Test(prediction, guesses_recover_from_an_interruption)
{
	expect_learning(interrupt_a_long_run);
}

Test(prediction, a_step_longer_than_the_ring_is_guessed_from_its_inner_loops)
{
	size_t count = 0;
	for (size_t step = 0; step < 3; step++)
		for (size_t loop = 0; loop < 4; loop++)
			for (size_t i = 0; i < 10000; i++, count++)
				allocate_from(loop * 50 + i % 50);
	cr_expect_lt(wrong_guesses, count / 100);
}
