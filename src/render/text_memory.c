#include <inttypes.h>

#include "base/units.h"
#include "render/text_parts.h"

enum { MAX_ROWS = 5, MAX_PEAK_ROWS = 3 };

const char *gmt_text_gpu(struct gmt_arena *arena, const struct gmt_device *device)
{
	return device->ordinal == GMT_NONE
		       ? device->uuid
		       : gmt_arena_printf(arena, "GPU %" PRIu32, device->ordinal);
}

static void write_heading(const struct gmt_rendering *rendering, const char *name,
			  const char *amount, const char *remark)
{
	gmt_out_line(rendering->out, "%-40s %10s   %s", name, amount, remark);
}

static void write_row(const struct gmt_rendering *rendering, uint64_t bytes, const char *what,
		      const char *where)
{
	gmt_out_line(rendering->out, "    %10s  %s%s%s", gmt_size(bytes).text, what,
		     where ? ", " : "", where ? where : "");
}

static void write_rows(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
		       struct gmt_rows rows, size_t most)
{
	size_t shown = rendering->all || rows.count <= most + 1 ? rows.count : most;
	uint64_t rest_bytes = 0;
	for (size_t i = 0; i < rows.count; i++) {
		const struct gmt_row *row = &rows.items[i];
		if (i < shown)
			write_row(rendering, row->bytes, row->what,
				  gmt_blame_text(rendering->arena, snapshot, row->place.location));
		else
			rest_bytes += row->bytes;
	}
	if (shown < rows.count)
		write_row(rendering, rest_bytes,
			  gmt_arena_printf(rendering->arena, "%zu more", rows.count - shown), NULL);
}

const char *gmt_text_pool(struct gmt_arena *arena, const struct gmt_pool *pool)
{
	if (pool->kind == GMT_POOL_DRIVER)
		return "the driver's rounding to whole pages";
	if (pool->kind == GMT_POOL_OPAQUE)
		return gmt_arena_printf(
			arena, "%s: a pool that cannot be seen into, so part of it may be in use",
			pool->name);
	if (pool->kind == GMT_POOL_ARENA)
		return gmt_arena_printf(arena, "%s: free, in a pool that never shrinks",
					pool->name);
	if (pool->kind == GMT_POOL_QUEUE)
		return gmt_arena_printf(arena, "%s: dropped, and waiting in its queue of frees",
					pool->name);
	const char *graphs = pool->graph_bytes
				     ? gmt_arena_printf(arena, ", %s kept for CUDA graphs",
							gmt_size(pool->graph_bytes).text)
				     : "";
	return gmt_arena_printf(arena, "%s: %s releasable, %s between live %s%s", pool->name,
				gmt_size(pool->releasable_bytes).text,
				gmt_size(gmt_pool_pinned(pool)).text,
				strcmp(pool->name, "torch") == 0 ? "tensors" : "buffers", graphs);
}

const char *gmt_text_pool_place(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				const struct gmt_pool *pool)
{
	bool has_line =
		pool->stack != GMT_NONE && snapshot->stacks.items[pool->stack].caller != GMT_NONE;
	return has_line ? gmt_blame_stack_text(arena, snapshot, pool->stack) : NULL;
}

static void write_pools(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			uint32_t device)
{
	GMT_EACH(pool, snapshot->pools) {
		if (pool->device == device && gmt_pool_reserve(pool))
			write_row(rendering, gmt_pool_reserve(pool),
				  gmt_text_pool(rendering->arena, pool),
				  gmt_text_pool_place(rendering->arena, snapshot, pool));
	}
}

static bool has_tensors(const struct gmt_snapshot *snapshot)
{
	GMT_EACH(site, snapshot->sites) {
		if (site->kind == GMT_KIND_TENSOR)
			return true;
	}
	return false;
}

static void write_peak(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
		       uint32_t index, const struct gmt_breakdown *now)
{
	const struct gmt_device *device = &snapshot->devices.items[index];
	if (!device->peak_live_bytes) {
		gmt_out_line(rendering->out, "peak  %s in all",
			     gmt_size(device->peak_total_bytes).text);
		return;
	}
	gmt_out_line(
		rendering->out, "peak  %s in all; the most that was live at once was %s, at %s",
		gmt_size(device->peak_total_bytes).text, gmt_size(device->peak_live_bytes).text,
		gmt_blame_stack_text(rendering->arena, snapshot, device->peak_stack));
	/* Otherwise the peak looked much as the table above does. */
	if (rendering->all ||
	    device->peak_live_bytes > now->live_bytes + now->live_bytes / 4 + GMT_MIB)
		write_rows(rendering, snapshot,
			   gmt_breakdown_rows(rendering->arena, snapshot, index, GMT_CATEGORY_LIVE,
					      true),
			   MAX_PEAK_ROWS);
}

static void write_category(const struct gmt_rendering *rendering,
			   const struct gmt_snapshot *snapshot, uint32_t index,
			   enum gmt_category category)
{
	write_rows(rendering, snapshot,
		   gmt_breakdown_rows(rendering->arena, snapshot, index, category, false),
		   MAX_ROWS);
}

const char *gmt_text_source(const struct gmt_device *device)
{
	static const char *const sources[] = {
		[GMT_SOURCE_KERNEL] = "the figure that nvidia-smi shows",
		[GMT_SOURCE_NVML] = "from NVML; the split is an estimate",
		[GMT_SOURCE_FREE_MEMORY] =
			"an estimate from free-memory readings, which count other processes too",
		[GMT_SOURCE_CALLS] = "an estimate from CUDA calls alone, without the context",
	};
	return sources[device->source];
}

static void write_device(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			 uint32_t index)
{
	struct gmt_arena *arena = rendering->arena;
	const struct gmt_device *device = &snapshot->devices.items[index];
	struct gmt_breakdown sum = gmt_breakdown(snapshot, index);

	write_heading(rendering,
		      gmt_arena_printf(arena, "%s  %s", gmt_text_gpu(arena, device),
				       device->name ? device->name : ""),
		      gmt_size(sum.total_bytes).text, gmt_text_source(device));
	write_heading(rendering, has_tensors(snapshot) ? "  live tensors" : "  live buffers",
		      gmt_size(sum.live_bytes).text, "what the program holds");
	write_category(rendering, snapshot, index, GMT_CATEGORY_LIVE);
	write_heading(rendering, "  pool reserve", gmt_size(sum.reserve_bytes).text,
		      "set aside by allocators, for reuse");
	write_pools(rendering, snapshot, index);
	write_heading(rendering, "  context overhead", gmt_size(sum.context_bytes).text,
		      "what CUDA and its libraries need");
	write_category(rendering, snapshot, index, GMT_CATEGORY_CONTEXT);
	if (sum.unexplained_bytes > 0)
		write_heading(rendering, "  unexplained",
			      gmt_size((uint64_t)sum.unexplained_bytes).text,
			      device->source == GMT_SOURCE_KERNEL
				      ? ""
				      : "most likely kernel code, thread stacks and rounding");
	if (sum.unexplained_bytes < 0)
		write_heading(rendering, "  unexplained",
			      gmt_arena_printf(arena, "-%s",
					       gmt_size(-(uint64_t)sum.unexplained_bytes).text),
			      "counted twice above");
	/* PyTorch pins a few bytes to read each scalar back. */
	if (sum.uncharged_bytes >= (rendering->all ? 1 : GMT_MIB)) {
		write_heading(rendering, "  not in that figure", gmt_size(sum.uncharged_bytes).text,
			      "pinned, managed and imported memory");
		write_category(rendering, snapshot, index, GMT_CATEGORY_UNCHARGED);
	}
	gmt_out_raw(rendering->out, "\n");
	write_peak(rendering, snapshot, index, &sum);
}

void gmt_text_memory(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		if (i)
			gmt_out_raw(rendering->out, "\n");
		write_device(rendering, snapshot, i);
	}
}
