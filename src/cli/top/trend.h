/* How each line's memory has moved over the last refreshes. */
#pragma once

#include "base/util.h"

enum { GMT_TREND_SAMPLES = 60 };

/* Zeroed, it has no samples. */
struct gmt_trends {
	struct gmt_line_samples *lines;
	uint64_t times_ms[GMT_TREND_SAMPLES];
	size_t count; /* of all samples ever taken */
};

/* Starts a sample, in which every line has 0 bytes until some are added. */
void gmt_trends_sample(struct gmt_trends *trends, uint64_t time_ms);
void gmt_trends_add(struct gmt_trends *trends, uint64_t key, uint64_t bytes);

/* Bytes a second. It is 0 unless each of the latest few samples is above each of the earliest few,
 * since a sample finds a step's temporaries at some random height. */
double gmt_trends_rate(const struct gmt_trends *trends, uint64_t key);

/* The seconds that the rates are of, or 0 while there are too few samples. */
double gmt_trends_span(const struct gmt_trends *trends);

void gmt_trends_finish(struct gmt_trends *trends);
