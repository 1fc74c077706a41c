#include "analysis/growth.h"

enum {
	FEWEST_RISES = 4,
	MANY_RISES = 8,
	/* A loop with fewer events than this in each pass does little but allocate. */
	BUSY_EVENTS = 8,
	/* Such a loop is as likely to be filling an array, unless it goes on for this many passes.
	 */
	LONG_LOOP = 20,
	/* What may follow a loop without being further work: printing a result, say. */
	EPILOGUE_EVENTS = 8,
};

/* The stretch from one rise to the last. */
struct span {
	const struct gmt_series *series;
	const uint64_t *kept;
	size_t first;
	size_t last;
	size_t length;
	size_t rises;
	size_t earlier_rises;
	size_t longest_gap;
	size_t last_gap;
	uint64_t bytes; /* without the first rise, which may be set-up */
};

static bool rises_at(const uint64_t *kept, size_t window)
{
	return window > 0 && kept[window] > kept[window - 1];
}

static struct span measure(const struct gmt_series *series, const uint64_t *kept, size_t first)
{
	struct span span = { .series = series, .kept = kept, .first = first, .last = first };
	for (size_t i = 0; i < series->windows; i++) {
		if (!rises_at(kept, i))
			continue;
		if (i < first) {
			span.earlier_rises++;
			continue;
		}
		span.rises++;
		span.last_gap = i - span.last;
		span.longest_gap = gmt_max(span.longest_gap, span.last_gap);
		span.last = i;
	}
	span.length = span.last - first;
	span.bytes = kept[span.last] - kept[first];
	return span;
}

static double mean_gap(const struct span *span)
{
	return (double)span->length / (double)(span->rises - 1);
}

static uint64_t highest_floor(const struct span *span, size_t last)
{
	uint64_t highest = 0;
	for (size_t i = 0; i <= last; i++)
		highest = gmt_max(highest, span->series->floors[i]);
	return highest;
}

/* The last tooth of a saw rises too, and so does the lowest point of the rest of any noise. */
static bool reaches_new_heights(const struct span *span)
{
	for (size_t i = 0; i < span->first; i++)
		if (span->series->floors[i] - span->kept[i] > span->bytes / 4)
			return false;
	return span->kept[span->last - span->length / 4] >
		       highest_floor(span, span->first + span->length / 4) &&
	       span->kept[span->last] > highest_floor(span, span->first + span->length / 2);
}

static uint64_t first_half_bytes(const struct span *span)
{
	return span->kept[span->first + span->length / 2] - span->kept[span->first];
}

/* Two separate bursts, however far apart, are not a trend. */
static bool is_spread_out(const struct span *span)
{
	return span->longest_gap * 20 <= span->length * 11 &&
	       first_half_bytes(span) >= span->bytes / 9;
}

/* A cache over a fixed set of keys fills ever more slowly, and so does the largest-yet workspace.
 */
static bool is_slowing(const struct span *span)
{
	if (span->bytes - first_half_bytes(span) < first_half_bytes(span) / 2)
		return true;
	double rate = (double)span->bytes / (double)span->length;
	double earlier_rate = (double)span->kept[span->first - 1] / (double)span->first;
	if (span->earlier_rises >= FEWEST_RISES - 1 && rate < earlier_rate / 2)
		return true;
	/* A few small steps on top of a large start are a maximum being approached. */
	return span->rises < MANY_RISES && span->bytes < span->kept[span->last] / 2;
}

static double events_per_pass(const struct span *span)
{
	uint64_t passes = gmt_max(span->series->occasions, span->rises) - 1;
	return (double)span->length * (double)span->series->window_events / (double)passes;
}

static bool is_busy(const struct span *span)
{
	return events_per_pass(span) >= BUSY_EVENTS;
}

/* Whether the site went on allocating after its last rise, as a full ring buffer's does. */
static bool carries_on(const struct span *span)
{
	return span->series->last_event / span->series->window_events > span->last + 1;
}

static bool rose_until_the_end(const struct span *span)
{
	const struct gmt_series *series = span->series;
	double gap = span->rises < MANY_RISES
			     ? (double)gmt_max(span->last_gap, (uint64_t)mean_gap(span)) * 1.25
			     : (double)gmt_max(span->longest_gap, (uint64_t)(2 * mean_gap(span)));
	if ((double)(series->windows - 1 - span->last) > gap + 1)
		return false;
	if (carries_on(span) || span->longest_gap > 2)
		return true;
	/* Windows are too coarse to tell a short piece of work after a long set-up from none. */
	double tail = (double)gmt_excess(series->events, series->last_event);
	return tail <= 3 * events_per_pass(span) || tail <= EPILOGUE_EVENTS ||
	       tail <= (double)series->events / 50;
}

/* A leak stops when its loop does, and saving or a last evaluation may follow. A cache that has
 * filled stops while its loop goes on. */
static bool ended_with_its_loop(const struct span *span)
{
	const struct gmt_series *series = span->series;
	double overrun = (double)gmt_excess(series->loop_last_event, series->last_event);
	return is_busy(span) && !carries_on(span) &&
	       overrun <= mean_gap(span) * (double)series->window_events;
}

static enum gmt_trend judge_span(const struct span *span)
{
	const struct gmt_series *series = span->series;
	if (span->rises < (series->is_bounded ? MANY_RISES : FEWEST_RISES) ||
	    !reaches_new_heights(span) || !is_spread_out(span))
		return GMT_TREND_LEVEL;

	bool is_long = ((double)span->length + mean_gap(span)) * 3 >= (double)series->windows;
	bool is_separate = series->occasions >= FEWEST_RISES;
	if (!rose_until_the_end(span)) {
		size_t tail = series->windows - 1 - span->last;
		if (!is_separate || !ended_with_its_loop(span) || is_slowing(span) ||
		    span->length * 2 < series->windows)
			return GMT_TREND_LEVEL;
		return tail * 4 <= series->windows ? GMT_TREND_GROWING : GMT_TREND_STOPPED;
	}
	if (!is_separate)
		return is_long ? GMT_TREND_BURST : GMT_TREND_LEVEL;
	if (is_slowing(span))
		return is_long && span->rises >= MANY_RISES ? GMT_TREND_SLOWING : GMT_TREND_LEVEL;
	if (!is_long)
		return span->rises >= MANY_RISES ? GMT_TREND_BRIEF : GMT_TREND_LEVEL;
	return is_busy(span) || series->occasions >= LONG_LOOP ? GMT_TREND_GROWING
							       : GMT_TREND_BRIEF;
}

static struct gmt_growth describe(const struct span *span, enum gmt_trend trend)
{
	uint64_t first_rise = span->kept[span->first] - span->kept[span->first - 1];
	bool first_is_like_the_rest = first_rise / 4 <= span->bytes / (span->rises - 1);
	return (struct gmt_growth){
		.trend = trend,
		.bytes = span->bytes + (first_is_like_the_rest ? first_rise : 0),
		.first_window = span->first,
		.last_window = span->last,
		.steady_bytes = span->bytes,
	};
}

struct gmt_growth gmt_growth_judge(const struct gmt_series *series)
{
	struct gmt_growth growth = { .trend = GMT_TREND_LEVEL };
	uint64_t kept[GMT_MAX_WINDOWS];
	if (!series->window_events || series->windows > GMT_MAX_WINDOWS)
		return growth;
	for (size_t i = series->windows; i-- > 0;)
		kept[i] = gmt_min(series->floors[i],
				  i + 1 < series->windows ? kept[i + 1] : UINT64_MAX);

	/* A leak may begin at any time, so each rise is tried as its start. */
	for (size_t first = 1; first < series->windows; first++) {
		if (!rises_at(kept, first))
			continue;
		struct span span = measure(series, kept, first);
		enum gmt_trend trend = judge_span(&span);
		if (trend == GMT_TREND_GROWING)
			return describe(&span, trend);
		if (trend != GMT_TREND_LEVEL && growth.trend == GMT_TREND_LEVEL)
			growth = describe(&span, trend);
	}
	return growth;
}
