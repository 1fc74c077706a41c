#include "cli/top/trend.h"

#include <stdlib.h>
#include <uthash.h>

enum { FEWEST_COMPARED = 3, MOST_COMPARED = 5 };

struct gmt_line_samples {
	uint64_t key;
	size_t last_sample; /* in which it had anything */
	uint64_t bytes[GMT_TREND_SAMPLES];
	UT_hash_handle hh;
};

static struct gmt_line_samples *find(const struct gmt_trends *trends, uint64_t key)
{
	struct gmt_line_samples *line;
	HASH_FIND(hh, trends->lines, &key, sizeof(key), line);
	return line;
}

/* A line that has gone is kept for as long as any of its samples counts. */
static void drop_lines_before(struct gmt_trends *trends, size_t sample)
{
	struct gmt_line_samples *line = trends->lines;
	HASH_CLEAR(hh, trends->lines);
	for (struct gmt_line_samples *next; line; line = next) {
		next = line->hh.next;
		if (line->last_sample < sample)
			free(line);
		else
			HASH_ADD(hh, trends->lines, key, sizeof(line->key), line);
	}
}

void gmt_trends_sample(struct gmt_trends *trends, uint64_t time_ms)
{
	size_t slot = trends->count % GMT_TREND_SAMPLES;
	if (!slot)
		drop_lines_before(trends, gmt_excess(trends->count, GMT_TREND_SAMPLES));
	for (struct gmt_line_samples *line = trends->lines; line; line = line->hh.next)
		line->bytes[slot] = 0;
	trends->times_ms[slot] = time_ms;
	trends->count++;
}

void gmt_trends_add(struct gmt_trends *trends, uint64_t key, uint64_t bytes)
{
	struct gmt_line_samples *line = find(trends, key);
	if (!line && (line = calloc(1, sizeof(*line)))) {
		line->key = key;
		HASH_ADD(hh, trends->lines, key, sizeof(line->key), line);
	}
	if (line) {
		line->last_sample = trends->count - 1;
		line->bytes[line->last_sample % GMT_TREND_SAMPLES] += bytes;
	}
}

static size_t earliest(const struct gmt_trends *trends, size_t index)
{
	return (gmt_excess(trends->count, GMT_TREND_SAMPLES) + index) % GMT_TREND_SAMPLES;
}

static size_t latest(const struct gmt_trends *trends, size_t index)
{
	return (trends->count - 1 - index) % GMT_TREND_SAMPLES;
}

double gmt_trends_span(const struct gmt_trends *trends)
{
	if (trends->count / 2 < FEWEST_COMPARED)
		return 0;
	return (double)(trends->times_ms[latest(trends, 0)] -
			trends->times_ms[earliest(trends, 0)]) /
	       1000;
}

double gmt_trends_rate(const struct gmt_trends *trends, uint64_t key)
{
	const struct gmt_line_samples *line = find(trends, key);
	size_t compared = gmt_min(trends->count / 2, MOST_COMPARED);
	uint64_t highest_before = 0;
	uint64_t lowest_after = UINT64_MAX;
	uint64_t risen_bytes = 0;
	uint64_t passed_ms = 0;
	if (!line || compared < FEWEST_COMPARED)
		return 0;
	for (size_t i = 0; i < compared; i++) {
		size_t before = earliest(trends, i);
		size_t after = latest(trends, i);
		highest_before = gmt_max(highest_before, line->bytes[before]);
		lowest_after = gmt_min(lowest_after, line->bytes[after]);
		risen_bytes += gmt_excess(line->bytes[after], line->bytes[before]);
		passed_ms += trends->times_ms[after] - trends->times_ms[before];
	}
	return lowest_after > highest_before && passed_ms
		       ? (double)risen_bytes * 1000 / (double)passed_ms
		       : 0;
}

void gmt_trends_finish(struct gmt_trends *trends)
{
	drop_lines_before(trends, SIZE_MAX);
}
