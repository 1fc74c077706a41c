#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t gmt_clock_read_ms(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* For intervals. Moves in steps of a few milliseconds, and is cheap. */
static inline uint64_t gmt_clock_ms(void)
{
	return gmt_clock_read_ms(CLOCK_MONOTONIC_COARSE);
}

/* Never goes back, whichever core reads it. */
static inline uint64_t gmt_clock_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Seconds since 1970, to half a microsecond. No step rounds, since a program may trap that. */
static inline double gmt_clock_date(void)
{
	const int64_t steps_per_second = 1 << 21;
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	int64_t steps = now.tv_sec * steps_per_second + now.tv_nsec * steps_per_second / 1000000000;
	return (double)steps / (double)steps_per_second;
}

static inline void gmt_clock_sleep_ms(long ms)
{
	struct timespec pause = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
	nanosleep(&pause, NULL);
}
