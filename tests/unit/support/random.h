/* Seeded random numbers. Each test runs in its own process, so one stream is enough. */
#pragma once

#include "base/util.h"

void random_seed(uint64_t seed);
uint64_t random_word(void);

/* Both ends are included. */
uint64_t random_between(uint64_t low, uint64_t high);
/* The same, with each order of magnitude as likely as the next. `low` is at least 1. */
uint64_t random_scale(uint64_t low, uint64_t high);

bool random_one_in(uint64_t count);

/* How many seeds a property tries: `usual`, times GMT_TEST_EFFORT if that is set. */
uint64_t random_rounds(uint64_t usual);
