#include "analysis/common/breakdown.h"

#include <inttypes.h>

#include "analysis/frameworks/table.h"
#include "base/map.h"

static struct gmt_breakdown add_up(const struct gmt_snapshot *snapshot, uint32_t only)
{
	struct gmt_breakdown sum = { 0 };
	for (uint32_t i = 0; i < snapshot->devices.count; i++)
		sum.total_bytes +=
			only == GMT_NONE || only == i ? snapshot->devices.items[i].total_bytes : 0;
	GMT_EACH(site, snapshot->sites) {
		enum gmt_category category = gmt_kind_category(site->kind);
		uint64_t bytes = only == GMT_NONE || only == site->device ? site->bytes : 0;
		sum.live_bytes += category == GMT_CATEGORY_LIVE ? bytes : 0;
		sum.context_bytes += category == GMT_CATEGORY_CONTEXT ? bytes : 0;
		sum.uncharged_bytes += category == GMT_CATEGORY_UNCHARGED ? bytes : 0;
	}
	GMT_EACH(pool, snapshot->pools) {
		uint64_t bytes =
			only == GMT_NONE || only == pool->device ? gmt_pool_reserve(pool) : 0;
		sum.reserve_bytes += bytes;
		sum.opaque_bytes += pool->kind == GMT_POOL_OPAQUE ? bytes : 0;
	}
	sum.unexplained_bytes =
		(int64_t)(sum.total_bytes - sum.live_bytes - sum.reserve_bytes - sum.context_bytes);
	return sum;
}

struct gmt_breakdown gmt_breakdown(const struct gmt_snapshot *snapshot, uint32_t device)
{
	return add_up(snapshot, device);
}

struct gmt_breakdown gmt_breakdown_all(const struct gmt_snapshot *snapshot)
{
	return add_up(snapshot, GMT_NONE);
}

/* A framework takes these from its own pool, so they count as tensors that nobody remembers making.
 */
bool gmt_breakdown_is_workspace(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	for (size_t i = 0; site->kind == GMT_KIND_TENSOR && gmt_frameworks[i]; i++)
		for (const char *const *maker = gmt_frameworks[i]->workspace_makers;
		     maker && *maker; maker++)
			if (gmt_blame_passes_through(snapshot, site->stack, *maker))
				return true;
	return false;
}

static const char *counted(struct gmt_arena *arena, uint64_t count, const char *noun)
{
	return gmt_arena_printf(arena, "%" PRIu64 " %s%s", count, noun, gmt_plural(count));
}

const char *gmt_breakdown_describe(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				   const struct gmt_site *site, uint64_t count)
{
	const char *label = site->tag.label;
	switch ((enum gmt_kind)site->kind) {
	case GMT_KIND_TENSOR:
		if (label)
			return label;
		return gmt_breakdown_is_workspace(snapshot, site) ? "cuBLAS workspace"
								  : counted(arena, count, "tensor");
	case GMT_KIND_BUFFER:
	case GMT_KIND_SEGMENT:
		return counted(arena, count, "buffer");
	case GMT_KIND_CONTEXT:
		return "the context itself";
	case GMT_KIND_MODULE:
		return label ? gmt_arena_printf(arena, "kernel code, for %.60s",
						gmt_blame_kernel_name(arena, label))
			     : "kernel code";
	case GMT_KIND_LOCAL_MEMORY:
		return label ? gmt_arena_printf(arena, "thread stacks, grown by the kernel %.60s",
						gmt_blame_kernel_name(arena, label))
			     : "thread stacks, one for every thread that the GPU can run";
	case GMT_KIND_STREAM:
		return "streams";
	case GMT_KIND_LIBRARY:
		return label ? label : "a library";
	case GMT_KIND_OTHER:
		return label ? label : "other driver memory";
	case GMT_KIND_PINNED:
		return counted(arena, count, "pinned host buffer");
	case GMT_KIND_MANAGED:
		return counted(arena, count, "managed buffer");
	case GMT_KIND_IMPORTED:
		return counted(arena, count, "imported buffer");
	}
	return "";
}

static int largest_first(const void *a, const void *b)
{
	const struct gmt_row *first = a;
	const struct gmt_row *second = b;
	int order = gmt_order(second->bytes, first->bytes);
	return order ? order : gmt_order((uintptr_t)first->site, (uintptr_t)second->site);
}

static void add_site(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
		     struct gmt_rows *rows, struct gmt_map *by_key, const struct gmt_site *site,
		     bool at_peak)
{
	uint64_t bytes = at_peak ? site->peak_bytes : site->bytes;
	struct gmt_place place = gmt_blame(snapshot, site->stack);
	uint64_t key = gmt_hash_word(gmt_hash_word(place.key, site->kind),
				     gmt_breakdown_is_workspace(snapshot, site));
	bool label_matters = site->kind == GMT_KIND_LIBRARY || site->kind == GMT_KIND_OTHER;
	void **slot = gmt_map_slot(arena, by_key,
				   gmt_hash_text(key, label_matters ? site->tag.label : NULL));
	if (!slot)
		return;
	if (!*slot)
		*slot = &rows->items[rows->count++];

	struct gmt_row *row = *slot;
	row->bytes += bytes;
	row->count += at_peak ? site->peak_count : site->count;
	if (bytes > row->largest_bytes) {
		row->largest_bytes = bytes;
		row->site = site;
		row->place = place;
	}
}

struct gmt_rows gmt_breakdown_rows(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				   uint32_t device, enum gmt_category category, bool at_peak)
{
	struct gmt_rows rows;
	struct gmt_map by_key = { 0 };
	if (!GMT_RESERVE(arena, rows, snapshot->sites.count))
		return rows;
	GMT_EACH(site, snapshot->sites) {
		if (site->device == device && gmt_kind_category(site->kind) == category &&
		    (at_peak ? site->peak_bytes : site->bytes))
			add_site(arena, snapshot, &rows, &by_key, site, at_peak);
	}
	GMT_SORT(rows, largest_first);
	GMT_EACH(row, rows)
		row->what = gmt_breakdown_describe(arena, snapshot, row->site, row->count);
	return rows;
}

const char *gmt_device_label(struct gmt_arena *arena, const struct gmt_device *device)
{
	return device->ordinal == GMT_NONE
		       ? device->uuid
		       : gmt_arena_printf(arena, "GPU %" PRIu32, device->ordinal);
}
