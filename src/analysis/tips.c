#include "analysis/tips.h"

#include "analysis/common/breakdown.h"
#include "analysis/common/garbage.h"
#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"
#include "base/units.h"

#define NOTICEABLE_BYTES (32 * GMT_MIB)
/* A new context has about 400 MiB of local memory on the largest GPUs. */
#define USUAL_STACKS_BYTES (400 * GMT_MIB)
#define LARGE_STACKS_BYTES GMT_GIB

#define ADD_TIP(arena, tips, ...) GMT_PUSH(arena, tips, gmt_arena_printf(arena, __VA_ARGS__))

static void add_release_tip(struct gmt_arena *arena, struct gmt_tips *tips,
			    const struct gmt_snapshot *snapshot, const struct gmt_pool *pool)
{
	struct gmt_amount size = gmt_size(pool->releasable_bytes);
	const struct gmt_framework *framework = gmt_framework_of(pool);
	const struct gmt_language_rules *language = gmt_language_of(snapshot, pool->stack);
	for (size_t i = 0; i < GMT_LENGTH(framework->releases); i++) {
		const struct gmt_release *way = &framework->releases[i];
		if (way->call && (!way->language || way->language == language) &&
		    (!way->is_for_cache || pool->kind == GMT_POOL_CACHE)) {
			ADD_TIP(arena, *tips, "%s would give %s back to other programs. %s",
				way->call, size.text,
				pool->dead_stream_bytes > pool->releasable_bytes / 2
					? "Until then it is of no use, since its streams are gone."
					: way->remark);
			return;
		}
	}
	/* Its users could not make CUDA's own calls. */
	if (framework->pool)
		return;
	if (pool->kind == GMT_POOL_GRAPH)
		ADD_TIP(arena, *tips, "cudaDeviceGraphMemTrim() would give %s back.", size.text);
	if (pool->kind == GMT_POOL_STREAM_ORDERED)
		ADD_TIP(arena, *tips,
			"cudaMemPoolTrimTo(), or a lower release threshold, would give %s back.",
			size.text);
}

/* A pool that grows as needed has several segments. A checkpoint does not list them. */
static bool was_taken_up_front(const struct gmt_snapshot *snapshot, const struct gmt_pool *pool)
{
	size_t count = 0;
	GMT_EACH(segment, snapshot->segments)
		count += &snapshot->pools.items[segment->pool] == pool;
	return count == 1;
}

static void add_pool_tips(struct gmt_arena *arena, struct gmt_tips *tips,
			  const struct gmt_snapshot *snapshot, const struct gmt_pool *pool,
			  uint64_t noticeable)
{
	const struct gmt_framework *framework = gmt_framework_of(pool);
	if (pool->releasable_bytes >= noticeable)
		add_release_tip(arena, tips, snapshot, pool);
	uint64_t peak_bytes = snapshot->devices.items[pool->device].peak_live_bytes;
	uint64_t spare_bytes = gmt_excess(pool->reserved_bytes, peak_bytes);
	if (framework->on_demand_setting && spare_bytes >= gmt_max(noticeable, peak_bytes) &&
	    was_taken_up_front(snapshot, pool))
		ADD_TIP(arena, *tips,
			"%s would save up to %s, by growing the pool as needed instead of taking it up front.",
			framework->on_demand_setting, gmt_size(spare_bytes).text);
}

struct gmt_tips gmt_tips_find(struct gmt_arena *arena, const struct gmt_snapshot *snapshot)
{
	struct gmt_tips tips = { 0 };
	uint64_t noticeable =
		gmt_max(NOTICEABLE_BYTES, gmt_breakdown_all(snapshot).total_bytes / 20);
	uint64_t eager_bytes = 0;
	GMT_EACH(site, snapshot->sites) {
		if (site->kind == GMT_KIND_MODULE &&
		    (gmt_blame_passes_through(snapshot, site->stack, "cuDevicePrimaryCtxRetain") ||
		     gmt_blame_passes_through(snapshot, site->stack, "cuCtxCreate")))
			eager_bytes += site->bytes;
		if (site->kind == GMT_KIND_LOCAL_MEMORY && site->tag.label &&
		    site->bytes >= LARGE_STACKS_BYTES)
			ADD_TIP(arena, tips,
				"%.60s needs a large stack. cudaDeviceSetLimit(cudaLimitStackSize, 1024) after it has run would give about %s back, and so would smaller local arrays.",
				gmt_blame_kernel_name(arena, site->tag.label),
				gmt_size(site->bytes - USUAL_STACKS_BYTES).text);
	}
	if (eager_bytes >= noticeable)
		ADD_TIP(arena, tips,
			"CUDA_MODULE_LOADING=LAZY would load only the kernels that run, not %s of them up front.",
			gmt_size(eager_bytes).text);
	GMT_EACH(pool, snapshot->pools)
		add_pool_tips(arena, &tips, snapshot, pool, noticeable);

	const char *collect = gmt_language_of(snapshot, GMT_NONE)->collect_call;
	uint64_t garbage_bytes = gmt_garbage_total(snapshot, GMT_NONE);
	if (collect && garbage_bytes >= noticeable)
		ADD_TIP(arena, tips, "%s would free %s of garbage for reuse.", collect,
			gmt_size(garbage_bytes).text);
	else if (collect && gmt_breakdown_all(snapshot).live_bytes >= noticeable &&
		 !gmt_garbage_is_collected(snapshot))
		ADD_TIP(arena, tips,
			"Live memory includes what was dropped but not yet collected. Call %s to see what is really kept.",
			collect);
	return tips;
}
