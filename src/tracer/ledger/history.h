/* The lowest value that something had in each window of the run. There are at most
 * GMT_MAX_WINDOWS, a power of two of ticks long; when they are used up, neighbours merge.
 * A zeroed history starts at tick 0. */
#pragma once

#include "model/snapshot.h"
#include "tracer/core/hot.h"

struct gmt_history {
	uint64_t ticks;	       /* covered so far */
	uint32_t shift;	       /* a window is 1 << shift ticks */
	uint64_t latest_floor; /* a copy, so that most changes touch one cache line */
	uint64_t floors[GMT_MAX_WINDOWS];
};

/* For gmt_history_hold(), when a floor changes. */
void gmt_history_extend(struct gmt_history *history, uint64_t value, uint64_t now);

/* Records that `value` held from the last call until `now`. A value that held for no tick leaves
 * no trace, which is why the frees at the end of a run do not hide what grew during it. */
static inline void gmt_history_hold(struct gmt_history *history, uint64_t value, uint64_t now)
{
	if (now <= history->ticks)
		return;
	if (history->ticks && value >= history->latest_floor &&
	    !(((now - 1) ^ (history->ticks - 1)) >> history->shift))
		history->ticks = now;
	else
		gmt_history_extend(history, value, now);
}

size_t gmt_history_windows(const struct gmt_history *history);

struct gmt_levels {
	uint64_t total_bytes;
	uint64_t live_bytes;
	uint64_t context_bytes;
};

/* The highest that a GPU's figures were in the same windows. */
struct gmt_highs {
	uint32_t shift;	 /* a window is 1 << shift ticks */
	uint32_t window; /* the latest that has begun */
	uint64_t changes;
	struct gmt_levels latest;
	struct gmt_levels windows[GMT_MAX_WINDOWS];
	uint64_t changes_at_high[GMT_MAX_WINDOWS]; /* of live bytes */
	uint32_t later_was_higher[64];		   /* for each merge, a bit for each pair */
};

static inline struct gmt_levels gmt_levels_higher(struct gmt_levels a, struct gmt_levels b)
{
	return (struct gmt_levels){ gmt_max(a.total_bytes, b.total_bytes),
				    gmt_max(a.live_bytes, b.live_bytes),
				    gmt_max(a.context_bytes, b.context_bytes) };
}

/* For gmt_highs_record(), when a window has ended. */
void gmt_highs_begin_windows(struct gmt_highs *highs, uint64_t tick);

/* Records the levels as of tick `now`. Unlike in a history, they count however briefly they hold.
 * Returns whether any is the highest of its window. */
GMT_INLINE bool gmt_highs_record(struct gmt_highs *highs, const struct gmt_levels *levels,
				 uint64_t now)
{
	uint64_t tick = gmt_excess(now, 1);
	if (highs->window < tick >> highs->shift)
		gmt_highs_begin_windows(highs, tick);
	struct gmt_levels *high = &highs->windows[highs->window];
	highs->changes++;
	highs->latest = *levels;
	if (levels->live_bytes <= high->live_bytes && levels->total_bytes <= high->total_bytes &&
	    levels->context_bytes <= high->context_bytes)
		return false;
	if (levels->live_bytes > high->live_bytes)
		highs->changes_at_high[highs->window] = highs->changes;
	*high = gmt_levels_higher(*high, *levels);
	return true;
}

/* What one site held when its GPU's live bytes were at their highest in each window. A site that
 * has not changed since then still holds that, so it is written down only at the next change. */
struct gmt_high_shares {
	uint64_t changes; /* the GPU's, at the site's latest */
	uint32_t shift;
	uint64_t bytes[GMT_MAX_WINDOWS];
};

/* For gmt_high_shares_hold(), when windows have merged. */
void gmt_high_shares_merge(struct gmt_high_shares *shares, const struct gmt_highs *highs);

/* Records that the site has held `bytes` since the last call, up to the latest change in `highs`.
 */
static inline void gmt_high_shares_hold(struct gmt_high_shares *shares,
					const struct gmt_highs *highs, uint64_t bytes)
{
	if (shares->shift < highs->shift)
		gmt_high_shares_merge(shares, highs);
	for (size_t end = (size_t)highs->window + 1;
	     end && highs->changes_at_high[end - 1] >= shares->changes; end--)
		shares->bytes[end - 1] = bytes;
	shares->changes = highs->changes;
}

/* Fills in the device's three lists up to tick `now`, or none of them if memory runs out. */
void gmt_highs_export(const struct gmt_highs *highs, uint64_t now, struct gmt_arena *arena,
		      struct gmt_device *device);
