#include "analysis/tips.h"

#include "analysis/common/breakdown.h"
#include "analysis/common/garbage.h"
#include "base/units.h"

#define NOTICEABLE_BYTES (32 * GMT_MIB)
/* A new context has about 400 MiB of local memory on the largest GPUs. */
#define LARGE_STACKS_BYTES GMT_GIB

/* What each language's users type. */
static const struct advice {
	const char *growth;
	const char *garbage;
	const char *uncollected;
	const char *collect;
	const char *empty_torch_cache;
} advice[] = {
	[GMT_LANGUAGE_NATIVE] = {
		.growth = "free each buffer when it is done with, or allocate one and reuse it",
		.garbage = "free it as soon as it is done with",
		.empty_torch_cache = "c10::cuda::CUDACachingAllocator::emptyCache()",
	},
	[GMT_LANGUAGE_PYTHON] = {
		.garbage = "break the reference cycle that holds it, or call gc.collect() more often",
		.empty_torch_cache = "torch.cuda.empty_cache()",
	},
	[GMT_LANGUAGE_JULIA] = {
		.growth = "keep Array(x) or a number instead, or bound what collects it; "
			  "CUDA.unsafe_free!(x) frees it at once",
		.garbage = "write into one array with .=, or call CUDA.unsafe_free!(x) when done with it",
		.uncollected = "call GC.gc() before the end to find out; for a temporary, write into one "
			       "array with .= or call CUDA.unsafe_free!(x)",
		.collect = "GC.gc()",
	},
	[GMT_LANGUAGE_R] = {
		.growth = "keep x$item() or x$detach()$cpu() instead, or bound what collects it",
		.garbage = "update in place, as x$add_() does, or call gc() every few steps",
		.uncollected = "call gc() before the end to find out, and every few steps to keep it down",
		.collect = "gc()",
		.empty_torch_cache = "cuda_empty_cache()",
	},
	[GMT_LANGUAGE_OTHER] = {
		.growth = "free each buffer when it is done with, or bound what collects it",
		.garbage = "free it as soon as it is done with",
		.uncollected = "free it as soon as it is done with, rather than leave that to the collector",
	},
};

/* The usual fix for a Python container that collects results, by the pool that they are in. */
#define ON_HOST(pool, copy) \
	{ \
		pool, "keep " copy " instead, or bound it, as deque(maxlen=N) does", \
			"keep " copy " instead, or remove entries that are no longer needed", \
			"keep " copy " instead, or bound what collects it" \
	}
static const struct on_host {
	const char *pool;
	const char *in_list;
	const char *in_dict;
	const char *elsewhere;
} on_host[] = {
	ON_HOST("torch", ".item() or .cpu() of it"),
	ON_HOST("cupy", ".item() or .get() of it"),
	ON_HOST("jax", "float() or jax.device_get() of it"),
	ON_HOST("tensorflow", ".numpy() of it"),
	ON_HOST(NULL, "a copy of it on the host"),
};

/* By the patterns that python/holders/ reports. */
static const struct {
	const char *pattern;
	const char *fix;
} holder_fixes[] = {
	{ "autograd",
	  "keep loss.item() or loss.detach() instead of the tensor, or use torch.no_grad()" },
	{ "cache", "give the cache a maxsize, or keep tensors out of its arguments and results" },
	{ "closure", "let the function capture only what it needs, and remove hooks when done" },
	{ "traceback",
	  "keep str(error) instead of the exception, whose traceback holds every local" },
	{ "view", "keep a .clone() or .copy() of the slice: a view holds on to the whole tensor" },
	{ "frame", "del the variable, or close the generator, once it has been used" },
	{ "attribute", "bound what it accumulates, or move that to the CPU" },
};

static const struct advice *advice_for(const struct gmt_snapshot *snapshot, uint32_t stack)
{
	return &advice[gmt_blame_language(snapshot, stack)];
}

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
	if (advice_for(snapshot, site->stack)->growth)
		return advice_for(snapshot, site->stack)->growth;

	const char *pool = site->pool == GMT_NONE ? NULL : snapshot->pools.items[site->pool].name;
	const struct on_host *fixes = on_host;
	while (fixes->pool && !gmt_same_text(fixes->pool, pool))
		fixes++;
	if (gmt_same_text(site->held_as, "list"))
		return fixes->in_list;
	if (gmt_same_text(site->held_as, "dict"))
		return fixes->in_dict;
	return site->count
		       ? fixes->elsewhere
		       : "bound what collects it; a report taken during the run names the holder";
}

const char *gmt_fix_garbage(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	return advice_for(snapshot, site->stack)->garbage;
}

const char *gmt_fix_uncollected(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	return advice_for(snapshot, site->stack)->uncollected;
}

const char *gmt_fix_bad_free(const struct gmt_snapshot *snapshot,
			     const struct gmt_bad_free *bad_free)
{
	switch ((enum gmt_misuse)bad_free->misuse) {
	case GMT_MISUSE_DOUBLE:
		if (gmt_blame_language(snapshot, bad_free->stack) == GMT_LANGUAGE_JULIA)
			return "if it has a finalizer, free it with finalize(x), which runs that only "
			       "once, or have the finalizer skip what was freed";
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
	const char **tip = text ? GMT_APPEND(arena, *tips) : NULL;
	if (tip)
		*tip = text;
}

static const char *release_tip(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			       const struct gmt_pool *pool)
{
	struct gmt_amount size = gmt_size(pool->releasable_bytes);
	const struct advice *language = advice_for(snapshot, pool->stack);
	bool is_torch = strcmp(pool->name, "torch") == 0 && language->empty_torch_cache;
	if (is_torch && language == &advice[GMT_LANGUAGE_R])
		return gmt_arena_printf(
			arena,
			"rm() and gc() give tensors back to torch, which keeps their memory for reuse. %s would give %s back to other programs.",
			language->empty_torch_cache, size.text);
	if (is_torch)
		return gmt_arena_printf(
			arena,
			"%s would give %s back to other programs. PyTorch reuses it as it is.",
			language->empty_torch_cache, size.text);
	if (strcmp(pool->name, "CUDA.jl") == 0)
		return gmt_arena_printf(
			arena,
			"CUDA.reclaim() would give %s back to other programs, and JULIA_CUDA_SOFT_MEMORY_LIMIT caps what the pool keeps.",
			size.text);
	if (strcmp(pool->name, "cupy") == 0 && pool->kind == GMT_POOL_CACHE)
		return gmt_arena_printf(
			arena,
			"cupy.get_default_memory_pool().free_all_blocks() would give %s back to other programs. CuPy reuses it as it is.",
			size.text);
	if (pool->kind == GMT_POOL_QUEUE)
		return gmt_arena_printf(
			arena,
			"cuda.current_context().deallocations.clear() would free the %s in Numba's queue, and NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=0 keeps it empty.",
			size.text);
	if (pool->kind == GMT_POOL_GRAPH)
		return gmt_arena_printf(arena, "cudaDeviceGraphMemTrim() would give %s back.",
					size.text);
	if (pool->kind == GMT_POOL_STREAM_ORDERED)
		return gmt_arena_printf(
			arena,
			"cudaMemPoolTrimTo(), or a lower release threshold, would give %s back.",
			size.text);
	if (pool->kind == GMT_POOL_CACHE)
		return gmt_arena_printf(
			arena,
			"The pool %s could give %s back: it has segments with no block in use.",
			pool->name, size.text);
	return NULL;
}

static void add_pool_tips(struct gmt_arena *arena, struct gmt_tips *tips,
			  const struct gmt_snapshot *snapshot, const struct gmt_pool *pool,
			  uint64_t noticeable)
{
	if (pool->releasable_bytes >= noticeable)
		add_tip(arena, tips, release_tip(arena, snapshot, pool));
	if (strcmp(pool->name, "torch") == 0 && pool->kind == GMT_POOL_CACHE &&
	    gmt_pool_pinned(pool) >= 2 * noticeable)
		add_tip(arena, tips,
			"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True leaves less between live tensors.");
	if (strcmp(pool->name, "jax") == 0 && gmt_pool_reserve(pool) >= noticeable)
		add_tip(arena, tips,
			"JAX takes its pool up front. XLA_PYTHON_CLIENT_PREALLOCATE=false makes it grow as needed, and XLA_PYTHON_CLIENT_MEM_FRACTION sets its share.");
	if (strcmp(pool->name, "tensorflow") == 0 && gmt_pool_reserve(pool) >= noticeable)
		add_tip(arena, tips,
			"TensorFlow takes its pool up front, unless TF_FORCE_GPU_ALLOW_GROWTH=true makes it grow as needed.");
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
		add_pool_tips(arena, &tips, snapshot, pool, noticeable);

	const char *collect = advice_for(snapshot, GMT_NONE)->collect;
	if (collect && gmt_breakdown_all(snapshot).live_bytes >= noticeable &&
	    !gmt_garbage_is_collected(snapshot))
		add_tip(arena, &tips,
			gmt_arena_printf(
				arena,
				"What is live includes what was dropped but not yet collected. %s leaves only what is kept.",
				collect));
	return tips;
}
