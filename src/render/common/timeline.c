#include "render/common/timeline.h"

static void add_floors(uint64_t *sums, const struct gmt_site *site)
{
	for (size_t i = 0; i < site->floors.count; i++)
		sums[i] += site->floors.items[i];
}

void gmt_timeline_read(const struct gmt_snapshot *snapshot, uint32_t device,
		       struct gmt_timeline *timeline)
{
	const struct gmt_device *gpu = &snapshot->devices.items[device];
	*timeline = (struct gmt_timeline){ .windows = snapshot->window_ms.count,
					   .is_floor = !gpu->total_highs.count };
	/* The three highs of a window need not be of one moment. The total's is kept whole. */
	for (size_t i = 0; i < gpu->total_highs.count; i++) {
		uint64_t left = gpu->total_highs.items[i];
		timeline->live_bytes[i] = gmt_min(gpu->live_highs.items[i], left);
		left -= timeline->live_bytes[i];
		timeline->context_bytes[i] = gmt_min(gpu->context_highs.items[i], left);
		timeline->reserve_bytes[i] = left - timeline->context_bytes[i];
	}
	GMT_EACH(site, snapshot->sites) {
		enum gmt_category category = gmt_kind_category(site->kind);
		if (!timeline->is_floor || site->device != device)
			continue;
		if (category == GMT_CATEGORY_LIVE)
			add_floors(timeline->live_bytes, site);
		if (category == GMT_CATEGORY_CONTEXT)
			add_floors(timeline->context_bytes, site);
	}
}

void gmt_timeline_of_finding(const struct gmt_snapshot *snapshot, const struct gmt_finding *finding,
			     uint64_t bytes[GMT_MAX_WINDOWS])
{
	memset(bytes, 0, GMT_MAX_WINDOWS * sizeof(*bytes));
	GMT_EACH(site, finding->sites)
		add_floors(bytes, &snapshot->sites.items[*site]);
}

uint32_t gmt_timeline_window(const struct gmt_snapshot *snapshot, const struct gmt_failure *failure)
{
	uint64_t event = failure->event;
	if (!event && snapshot->trigger == GMT_TRIGGER_OUT_OF_MEMORY)
		event = snapshot->events;
	if (!event || !snapshot->window_ms.count || !snapshot->window_events)
		return GMT_NONE;
	return (uint32_t)gmt_min((event - 1) / snapshot->window_events,
				 snapshot->window_ms.count - 1);
}
