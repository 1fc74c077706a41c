#include "analysis/common/garbage.h"

/* Finalizers may run late, so it is the lowest that the site has been since. */
static uint64_t kept_since(const struct gmt_snapshot *snapshot, const struct gmt_site *site,
			   uint64_t events)
{
	uint64_t first = snapshot->window_events ? events / snapshot->window_events : 0;
	if (events >= snapshot->events)
		return site->bytes;
	uint64_t lowest = first < site->floors.count ? UINT64_MAX : 0;
	for (uint64_t i = first; i < site->floors.count; i++)
		lowest = gmt_min(lowest, site->floors.items[i]);
	return lowest;
}

uint64_t gmt_garbage_survivors(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	uint64_t most = site->reached_bytes;
	GMT_EACH(events, snapshot->full_collections)
		most = gmt_max(most, kept_since(snapshot, site, *events));
	return most;
}

uint64_t gmt_garbage_bytes(const struct gmt_site *site)
{
	return site->workspace || gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE
		       ? 0
		       : gmt_min(site->garbage_bytes, site->bytes);
}

uint64_t gmt_garbage_total(const struct gmt_snapshot *snapshot, uint32_t device)
{
	uint64_t bytes = 0;
	GMT_EACH(site, snapshot->sites)
		bytes += device == GMT_NONE || device == site->device ? gmt_garbage_bytes(site) : 0;
	return bytes;
}

bool gmt_garbage_is_collected(const struct gmt_snapshot *snapshot)
{
	uint64_t latest = 0;
	GMT_EACH(events, snapshot->full_collections)
		latest = gmt_max(latest, *events);
	GMT_EACH(site, snapshot->sites) {
		if (site->count && site->last_event > latest && !site->reach_is_known &&
		    site->reached_bytes < site->bytes &&
		    gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE)
			return false;
	}
	return true;
}
