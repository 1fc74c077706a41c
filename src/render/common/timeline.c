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

/* To the windows from `first` up to `end`. What a backward pass holds beyond what any has left
 * behind are its temporaries. */
static void add_roles(struct gmt_roles *sums, size_t first, size_t end, const struct gmt_site *site,
		      uint64_t bytes)
{
	if (!bytes)
		return;
	struct gmt_site then = *site;
	uint64_t kept_bytes = gmt_max(site->backward_kept_bytes, site->seen.gradients_bytes);
	then.peak_bytes = bytes;
	if (bytes != site->peak_bytes)
		then.peak_passing_bytes =
			site->backward_freed_bytes ? gmt_excess(bytes, kept_bytes) : 0;
	struct gmt_roles roles = gmt_roles_at_peak(&then);
	for (size_t role = 0; role < GMT_ROLE_COUNT; role++)
		for (size_t i = first; roles.bytes[role] && i < end; i++)
			sums[i].bytes[role] += roles.bytes[role];
}

void gmt_timeline_cap(struct gmt_roles *roles, uint64_t most_bytes)
{
	static const enum gmt_role lasting_first[GMT_ROLE_COUNT] = {
		GMT_ROLE_WEIGHTS,  GMT_ROLE_OPTIMIZER, GMT_ROLE_WORKSPACE,   GMT_ROLE_OTHER,
		GMT_ROLE_KV_CACHE, GMT_ROLE_GRADIENTS, GMT_ROLE_ACTIVATIONS, GMT_ROLE_TEMPORARIES,
	};
	for (size_t i = 0; i < GMT_ROLE_COUNT; i++) {
		uint64_t *bytes = &roles->bytes[lasting_first[i]];
		*bytes = gmt_min(*bytes, most_bytes);
		most_bytes -= *bytes;
	}
}

void gmt_timeline_roles(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			uint32_t device, struct gmt_roles roles[GMT_MAX_WINDOWS])
{
	const struct gmt_device *gpu = &snapshot->devices.items[device];
	bool *has_shares = gmt_arena_alloc(arena, snapshot->sites.count, sizeof(bool));
	memset(roles, 0, GMT_MAX_WINDOWS * sizeof(*roles));
	if (!has_shares)
		return;
	GMT_EACH(row, gpu->high_shares) {
		bool has_next = row + 1 < gpu->high_shares.items + gpu->high_shares.count &&
				row[1].site == row->site;
		size_t until = gmt_min(has_next ? row[1].window : GMT_NONE, gpu->live_highs.count);
		has_shares[row->site] = true;
		add_roles(roles, row->window, until, &snapshot->sites.items[row->site], row->bytes);
	}
	GMT_EACH(site, snapshot->sites) {
		bool counts = site->device == device && !has_shares[site - snapshot->sites.items];
		const uint64_t *floors = site->floors.items;
		for (size_t first = 0, end = 0; counts && first < site->floors.count; first = end) {
			while (end < site->floors.count && floors[end] == floors[first])
				end++;
			add_roles(roles, first, end, site, floors[first]);
		}
	}
	for (size_t i = 0; i < gpu->live_highs.count; i++)
		gmt_timeline_cap(&roles[i],
				 gmt_min(gpu->live_highs.items[i], gpu->total_highs.items[i]));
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
