#include "analysis/common/growth.h"

enum {
	FEWEST_RISES = 4,
	MANY_RISES = 8,
	/* A loop with fewer events than this in each pass does little but allocate. */
	BUSY_EVENTS = 8,
	/* Such a loop is as likely to be filling an array, unless it goes on for this many passes.
	 */
	LONG_LOOP = 20,
	/* Late in a long run, a few windows hold a great many passes. */
	MANY_BURSTS = 500,
	/* What may follow a loop without being further work: printing a result, say. */
	EPILOGUE_EVENTS = 8,
	/* The last window may be a single event long, so it takes two to cover the way out. */
	EXIT_WINDOWS = 2,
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
	size_t earliest; /* the first of those */
	size_t longest_gap;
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
			span.earliest = span.earlier_rises++ ? span.earliest : i;
			continue;
		}
		span.rises++;
		span.longest_gap = gmt_max(span.longest_gap, i - span.last);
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

/* The growth in the first so many quarters of the span. */
static uint64_t bytes_by(const struct span *span, size_t quarters)
{
	return span->kept[span->first + span->length * quarters / 4] - span->kept[span->first];
}

/* In a short run one window can lie within a temporary's life, but two seldom do. */
static uint64_t lasting_floor(const struct span *span, size_t window)
{
	return gmt_min(span->series->floors[window], span->series->floors[window + 1]);
}

static uint64_t highest_floor(const struct span *span, size_t quarters)
{
	uint64_t highest = 0;
	for (size_t i = 0; i <= span->first + span->length * quarters / 4; i++)
		highest = gmt_max(highest, lasting_floor(span, i));
	return highest;
}

/* The last tooth of a saw rises too. A site that has been all but emptied before is likely to be
 * emptied again, even if that tooth was far smaller. */
static bool follows_a_fall(const struct span *span)
{
	for (size_t i = 0; i < span->first; i++) {
		uint64_t fall = span->series->floors[i] - span->kept[i];
		if (fall > span->bytes / (fall / 2 > span->kept[i] ? 16 : 4))
			return true;
	}
	return false;
}

/* The lowest point of the rest of any noise rises too, by about as much as the noise falls. */
static bool stands_out_from_noise(const struct span *span)
{
	for (size_t i = span->first; i < span->last; i++)
		if (lasting_floor(span, i) - span->kept[i] > (span->bytes - bytes_by(span, 2)) / 4)
			return false;
	return span->kept[span->last - span->length / 4] > highest_floor(span, 1) &&
	       span->kept[span->last] > highest_floor(span, 2);
}

/* Two separate bursts, however far apart, are not a trend. */
static bool is_spread_out(const struct span *span)
{
	return span->longest_gap * 20 <= span->length * 11 && bytes_by(span, 2) >= span->bytes / 9;
}

/* A cache over a fixed set of keys fills ever more slowly, and so does the largest-yet workspace.
 */
static bool is_slowing(const struct span *span)
{
	if (span->bytes - bytes_by(span, 2) < bytes_by(span, 2) / 2 ||
	    bytes_by(span, 1) > span->bytes / 2)
		return true;
	if (span->rises >= MANY_RISES && span->bytes - bytes_by(span, 3) < span->bytes / 10)
		return true;
	/* Set-up may straddle two windows. More rises than that are a faster past. */
	double rate = (double)span->bytes / (double)span->length;
	double earlier_rate =
		(double)span->kept[span->first - 1] / (double)(span->first - span->earliest);
	if (span->earlier_rises > (span->rises < MANY_RISES ? 0 : 1) && rate < earlier_rate / 2)
		return true;
	/* A few small steps on top of a large start are a maximum being approached. */
	bool is_few = span->rises < MANY_RISES || span->series->bursts < LONG_LOOP;
	return is_few && span->bytes < span->kept[span->last] / 2;
}

static bool is_separate(const struct span *span)
{
	return span->series->bursts >= FEWEST_RISES;
}

static double events_per_pass(const struct span *span)
{
	uint64_t passes = (is_separate(span) ? span->series->bursts : span->rises) - 1;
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
			     ? (double)span->longest_gap * 1.25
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
	       overrun <= (mean_gap(span) + 1) * (double)series->window_events;
}

static enum gmt_trend judge_span(const struct span *span)
{
	const struct gmt_series *series = span->series;
	if (span->rises < (series->is_bounded ? MANY_RISES : FEWEST_RISES) ||
	    follows_a_fall(span) || !stands_out_from_noise(span) || !is_spread_out(span))
		return GMT_TREND_LEVEL;

	bool is_long = ((double)span->length + mean_gap(span)) * 3 >= (double)series->windows;
	if (!rose_until_the_end(span)) {
		size_t tail = series->windows - 1 - span->last;
		if (!is_long || !is_separate(span) || !ended_with_its_loop(span) ||
		    is_slowing(span))
			return GMT_TREND_LEVEL;
		if (tail * 3 <= span->length)
			return GMT_TREND_GROWING;
		return span->length * 2 >= series->windows ? GMT_TREND_STOPPED : GMT_TREND_LEVEL;
	}
	if (!is_separate(span))
		return is_long ? GMT_TREND_BURST : GMT_TREND_LEVEL;
	if (is_slowing(span))
		return is_long && span->rises >= MANY_RISES ? GMT_TREND_SLOWING : GMT_TREND_LEVEL;
	if (!is_long)
		return span->rises >= MANY_RISES || series->bursts >= MANY_BURSTS ? GMT_TREND_BRIEF
										  : GMT_TREND_LEVEL;
	return is_busy(span) || series->bursts >= LONG_LOOP ? GMT_TREND_GROWING : GMT_TREND_BRIEF;
}

static struct gmt_growth describe(const struct span *span, enum gmt_trend trend)
{
	uint64_t first_rise = span->kept[span->first] - span->kept[span->first - 1];
	bool first_is_like_the_rest = first_rise / 4 <= span->bytes / gmt_max(span->rises - 1, 1);
	return (struct gmt_growth){
		.trend = trend,
		.bytes = span->bytes + (first_is_like_the_rest ? first_rise : 0),
		.first_window = span->first,
		.last_window = span->last,
		.steady_bytes = span->bytes,
	};
}

static struct gmt_growth judge_floors(const struct gmt_series *series)
{
	struct gmt_growth growth = { .trend = GMT_TREND_LEVEL };
	uint64_t kept[GMT_MAX_WINDOWS];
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

struct gmt_growth gmt_growth_judge(const struct gmt_series *series)
{
	if (!series->window_events || series->windows <= EXIT_WINDOWS ||
	    series->windows > GMT_MAX_WINDOWS)
		return (struct gmt_growth){ .trend = GMT_TREND_LEVEL };
	struct gmt_growth growth = judge_floors(series);
	const uint64_t *last = &series->floors[series->windows - 1];
	bool is_refilling = last[-1] < last[-2] / 2 && last[0] > last[-1];
	if (growth.trend == GMT_TREND_GROWING || is_refilling)
		return growth;

	/* The way out may hide a leak: it may be freed there, and a short last window may have a
	 * temporary for its floor. So look again as if nothing had changed in those windows. */
	uint64_t floors[GMT_MAX_WINDOWS];
	struct gmt_series before_exit = *series;
	before_exit.floors = floors;
	for (size_t cut = 1; cut <= EXIT_WINDOWS; cut++) {
		for (size_t i = 0; i < series->windows; i++)
			floors[i] = series->floors[gmt_min(i, series->windows - 1 - cut)];
		struct gmt_growth hidden = judge_floors(&before_exit);
		if (hidden.trend == GMT_TREND_GROWING)
			return hidden;
	}
	return growth;
}
