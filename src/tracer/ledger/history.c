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

void gmt_history_hold(struct gmt_history *history, uint64_t value, uint64_t now)
{
	if (now <= history->ticks)
		return;
	while ((now - 1) >> history->shift >= GMT_MAX_WINDOWS)
		merge_neighbours(history);

	size_t begun = gmt_history_windows(history);
	size_t last = (now - 1) >> history->shift;
	for (size_t i = history->ticks >> history->shift; i <= last; i++)
		history->floors[i] = i < begun ? gmt_min(history->floors[i], value) : value;
	history->ticks = now;
}
