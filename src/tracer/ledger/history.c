#include "tracer/ledger/history.h"

size_t gmt_history_windows(const struct gmt_history *history)
{
	return history->ticks ? ((history->ticks - 1) >> history->shift) + 1 : 0;
}

static void merge_neighbours(struct gmt_history *history)
{
	size_t windows = gmt_history_windows(history);
	for (size_t i = 0; i < windows; i += 2)
		history->floors[i / 2] =
			gmt_min(history->floors[i], history->floors[gmt_min(i + 1, windows - 1)]);
	history->shift++;
}

GMT_NOINLINE void gmt_history_extend(struct gmt_history *history, uint64_t value, uint64_t now)
{
	while ((now - 1) >> history->shift >= GMT_MAX_WINDOWS)
		merge_neighbours(history);

	size_t begun = gmt_history_windows(history);
	size_t last = (now - 1) >> history->shift;
	for (size_t i = history->ticks >> history->shift; i <= last; i++)
		history->floors[i] = i < begun ? gmt_min(history->floors[i], value) : value;
	history->latest_floor = history->floors[last];
	history->ticks = now;
}

static void merge_highs(struct gmt_highs *highs)
{
	for (size_t i = 0; i <= highs->window; i += 2) {
		struct gmt_levels later = highs->windows[gmt_min(i + 1, highs->window)];
		uint32_t is_higher = later.live_bytes > highs->windows[i].live_bytes;
		highs->later_was_higher[highs->shift] |= is_higher << i / 2;
		highs->changes_at_high[i / 2] = highs->changes_at_high[i + is_higher];
		highs->windows[i / 2] = gmt_levels_higher(highs->windows[i], later);
	}
	highs->window /= 2;
	highs->shift++;
}

GMT_NOINLINE void gmt_highs_begin_windows(struct gmt_highs *highs, uint64_t tick)
{
	while (tick >> highs->shift >= GMT_MAX_WINDOWS)
		merge_highs(highs);
	while (highs->window < tick >> highs->shift) {
		highs->windows[++highs->window] = highs->latest;
		highs->changes_at_high[highs->window] = highs->changes;
	}
}

GMT_NOINLINE void gmt_high_shares_merge(struct gmt_high_shares *shares,
					const struct gmt_highs *highs)
{
	for (; shares->shift < highs->shift; shares->shift++) {
		uint32_t later = highs->later_was_higher[shares->shift];
		for (size_t i = 0; i < GMT_MAX_WINDOWS / 2; i++)
			shares->bytes[i] = shares->bytes[2 * i + (later >> i & 1)];
	}
}

void gmt_highs_export(const struct gmt_highs *highs, uint64_t now, struct gmt_arena *arena,
		      struct gmt_device *device)
{
	struct gmt_highs copy = *highs;
	struct gmt_levels levels = copy.latest;
	levels.total_bytes = device->total_bytes;
	gmt_highs_record(&copy, &levels, now);
	if (!now || !GMT_RESERVE(arena, device->total_highs, GMT_MAX_WINDOWS) ||
	    !GMT_RESERVE(arena, device->live_highs, GMT_MAX_WINDOWS) ||
	    !GMT_RESERVE(arena, device->context_highs, GMT_MAX_WINDOWS))
		return;
	for (size_t i = 0; i <= copy.window; i++) {
		device->total_highs.items[device->total_highs.count++] =
			copy.windows[i].total_bytes;
		device->live_highs.items[device->live_highs.count++] = copy.windows[i].live_bytes;
		device->context_highs.items[device->context_highs.count++] =
			copy.windows[i].context_bytes;
	}
}
