#include "analysis/fixes.h"

#include "analysis/breakdown.h"
#include "base/units.h"

#define NOTICEABLE_BYTES (32 * GMT_MIB)
/* A new context has about 400 MiB of local memory on the largest GPUs. */
#define LARGE_STACKS_BYTES GMT_GIB

/* By the patterns that python/holders/ reports. */
static const struct {
	const char *pattern;
	const char *fix;
} holder_fixes[] = {
	{ "autograd",
	  "keep loss.item() or loss.detach() instead of the tensor, or use torch.no_grad()" },
	{ "list", "keep .item() or .cpu() of it instead, or bound it, as deque(maxlen=N) does" },
	{ "dict",
	  "keep .item() or .cpu() of it instead, or remove entries that are no longer needed" },
	{ "cache", "give the cache a maxsize, or keep tensors out of its arguments and results" },
	{ "closure", "let the function capture only what it needs, and remove hooks when done" },
	{ "traceback",
	  "keep str(error) instead of the exception, whose traceback holds every local" },
	{ "view", "keep a .clone() of the slice: a view holds on to the whole tensor" },
	{ "frame", "del the variable, or close the generator, once it has been used" },
	{ "attribute", "bound what it accumulates, or move that to the CPU" },
};

static const char *fix_overhead(const struct gmt_site *site)
{
	if (site->kind == GMT_KIND_STREAM)
		return "destroy each stream when it is done with, or reuse a few";
	if (site->kind == GMT_KIND_MODULE)
		return "load or compile each module once and reuse it, or unload it after use";
	if (site->kind == GMT_KIND_CONTEXT || site->kind == GMT_KIND_LOCAL_MEMORY)
		return "destroy each context when it is done with, or use the primary one";
	if (gmt_starts_with(site->label, "cuFFT"))
		return "reuse or destroy plans; in PyTorch, pad to a few lengths or lower "
		       "torch.backends.cuda.cufft_plan_cache.max_size";
	return "create the handle once and reuse it, or destroy it after use";
}

const char *gmt_fix_growth(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	for (size_t i = 0; i < GMT_LENGTH(holder_fixes); i++)
		if (gmt_same_text(site->held_as, holder_fixes[i].pattern))
			return holder_fixes[i].fix;
	if (gmt_kind_category(site->kind) == GMT_CATEGORY_CONTEXT)
		return fix_overhead(site);
	if (!snapshot->process.language)
		return "free each buffer when it is done with, or allocate one and reuse it";
	return site->count
		       ? "keep .item() or .cpu() of the result instead, or bound what collects it"
		       : "bound what collects it; a report taken during the run names the holder";
}

const char *gmt_fix_bad_free(enum gmt_misuse misuse)
{
	switch (misuse) {
	case GMT_MISUSE_DOUBLE:
		return "give the buffer one owner, or set the pointer to NULL when it is freed";
	case GMT_MISUSE_INTERIOR:
		return "free the address that the allocation returned";
	case GMT_MISUSE_SWEPT:
		return "free buffers before their context is reset or destroyed";
	case GMT_MISUSE_WRONG_CALL:
		return "use the matching call: cudaFreeHost for pinned memory, cudaFree for device memory";
	case GMT_MISUSE_UNKNOWN:
		break;
	}
	return "check that the pointer is initialised, and that it is device memory";
}

static bool uses_torch(const struct gmt_snapshot *snapshot)
{
	GMT_EACH(pool, snapshot->pools) {
		if (pool->kind == GMT_POOL_CACHE && strcmp(pool->name, "torch") == 0)
			return true;
	}
	return false;
}

const char *gmt_fix_failure(const struct gmt_snapshot *snapshot, const struct gmt_failure *failure)
{
	uint64_t capacity = snapshot->devices.items[failure->device].capacity_bytes;
	uint64_t others_bytes = 0;
	GMT_EACH(neighbour, failure->neighbours)
		others_bytes += neighbour->bytes;

	if (capacity && failure->request_bytes > capacity)
		return "the request is larger than the whole GPU; check how its size is worked out";
	if (!failure->examined)
		return NULL;
	if (failure->reserve_bytes >= failure->request_bytes &&
	    failure->largest_hole_bytes < failure->request_bytes)
		return uses_torch(snapshot)
			       ? "the pool has room, but in pieces; try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
			       : "the pools have room, but not in one piece; trim them, or allocate long-lived buffers first";
	if (failure->device_read && failure->device_free_bytes >= failure->request_bytes)
		return "the GPU has room, so a limit that was set on this process or its pool refused it";
	if (others_bytes + failure->device_free_bytes >= failure->request_bytes &&
	    others_bytes > failure->total_bytes / 4)
		return "it would fit without the other processes on this GPU";
	return "hold less at once: a smaller batch, or fewer of the largest holders";
}

static void add_tip(struct gmt_arena *arena, struct gmt_tips *tips, const char *text)
{
	const char **tip = GMT_APPEND(arena, *tips);
	if (tip)
		*tip = text;
}

static void add_pool_tips(struct gmt_arena *arena, struct gmt_tips *tips,
			  const struct gmt_pool *pool, uint64_t noticeable)
{
	struct gmt_amount releasable = gmt_size(pool->releasable_bytes);
	bool is_torch = strcmp(pool->name, "torch") == 0;
	if (pool->releasable_bytes >= noticeable && is_torch)
		add_tip(arena, tips,
			gmt_arena_printf(
				arena,
				"torch.cuda.empty_cache() would give %s back to other programs. PyTorch reuses it as it is.",
				releasable.text));
	else if (pool->releasable_bytes >= noticeable && pool->kind == GMT_POOL_GRAPH)
		add_tip(arena, tips,
			gmt_arena_printf(arena, "cudaDeviceGraphMemTrim() would give %s back.",
					 releasable.text));
	else if (pool->releasable_bytes >= noticeable)
		add_tip(arena, tips,
			gmt_arena_printf(
				arena,
				"cudaMemPoolTrimTo(), or a lower release threshold, would give %s back.",
				releasable.text));

	if (is_torch && pool->kind == GMT_POOL_CACHE && gmt_pool_pinned(pool) >= 2 * noticeable)
		add_tip(arena, tips,
			"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True leaves less between live tensors.");
	if (strcmp(pool->name, "jax") == 0 && gmt_pool_reserve(pool) >= noticeable)
		add_tip(arena, tips,
			"JAX takes its pool up front; XLA_PYTHON_CLIENT_PREALLOCATE=false makes it grow as needed.");
}

struct gmt_tips gmt_fix_shrink(struct gmt_arena *arena, const struct gmt_snapshot *snapshot)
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
		if (site->kind == GMT_KIND_LOCAL_MEMORY && site->label &&
		    site->bytes >= LARGE_STACKS_BYTES)
			add_tip(arena, &tips,
				gmt_arena_printf(
					arena,
					"%.60s needs a large stack. Shrink its local arrays, or lower cudaLimitStackSize after it has run.",
					gmt_blame_kernel_name(arena, site->label)));
	}
	if (eager_bytes >= noticeable)
		add_tip(arena, &tips,
			gmt_arena_printf(
				arena,
				"CUDA_MODULE_LOADING=LAZY would load only the kernels that run, not %s of them up front.",
				gmt_size(eager_bytes).text));
	GMT_EACH(pool, snapshot->pools)
		add_pool_tips(arena, &tips, pool, noticeable);
	return tips;
}
