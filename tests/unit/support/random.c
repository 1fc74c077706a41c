#include "random.h"

#include <math.h>
#include <stdlib.h>

static uint64_t counter;

void random_seed(uint64_t seed)
{
	counter = seed << 32;
}

uint64_t random_word(void)
{
	return gmt_hash_word(gmt_hash_word(gmt_hash_word(1, ++counter), 2), 3);
}

uint64_t random_between(uint64_t low, uint64_t high)
{
	return low + random_word() % (high - low + 1);
}

uint64_t random_scale(uint64_t low, uint64_t high)
{
	double fraction = (double)(random_word() >> 11) * 0x1p-53;
	double value = (double)low * pow((double)(high + 1) / (double)low, fraction);
	return gmt_min((uint64_t)value, high);
}

bool random_one_in(uint64_t count)
{
	return random_word() % count == 0;
}

uint64_t random_rounds(uint64_t usual)
{
	const char *effort = getenv("GMT_TEST_EFFORT");
	return usual * gmt_max(effort ? strtoull(effort, NULL, 10) : 1, 1);
}
