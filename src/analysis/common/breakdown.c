#include "analysis/common/breakdown.h"

#include <inttypes.h>

#include "analysis/frameworks/framework.h"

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
		sum.withheld_bytes += gmt_min(bytes, pool->graph_bytes + pool->private_bytes +
							     pool->failed_capture_bytes +
							     pool->dead_stream_bytes);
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

static const char *counted(struct gmt_arena *arena, uint64_t count, const char *noun)
{
	return gmt_arena_printf(arena, "%" PRIu64 " %s%s", count, noun, gmt_plural(count));
}

const char *gmt_breakdown_describe(struct gmt_arena *arena, const struct gmt_site *site,
				   uint64_t count)
{
	const char *label = site->tag.label;
	const char *workspace =
		site->workspace && site->role == GMT_ROLE_WORKSPACE ? site->workspace->name : NULL;
	switch ((enum gmt_kind)site->kind) {
	case GMT_KIND_TENSOR:
		if (label)
			return label;
		return workspace ? workspace : counted(arena, count, "tensor");
	case GMT_KIND_BUFFER:
		return workspace ? workspace : counted(arena, count, "buffer");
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

const char *gmt_device_label(struct gmt_arena *arena, const struct gmt_device *device)
{
	return device->ordinal == GMT_NONE
		       ? device->uuid
		       : gmt_arena_printf(arena, "GPU %" PRIu32, device->ordinal);
}
