/* What to change about a leak. Each fix here is followed in a test, in which the finding goes away:
 * tests/gpu/growth/ and tests/integration/test_growth_fixes.py. */
#include "analysis/findings/growing.h"
#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"

/* What PyTorch's allocator takes for a single number. */
enum { SCALAR_BYTES = 512 };

#define LOAD_ONCE "load or compile each module once and reuse it, or unload it after use"

/* Context overhead that grows. The first row that matches is taken, and NULL matches anything. */
static const struct library {
	const char *label; /* what the site's starts with */
	const char *under; /* in the path of one of its frames */
	uint32_t kind;	   /* or GMT_NONE */
	const char *name;
	const char *fix;
} libraries[] = {
	{ "cuGraph", "/cudagraph_trees.py", GMT_NONE,
	  "the CUDA graphs that torch.compile records for every new shape",
	  "set torch._inductor.config.triton.cudagraph_skip_dynamic_graphs = True" },
	{ "cuFFT", "libtorch", GMT_NONE, "the cuFFT plans that PyTorch caches for every new shape",
	  "set torch.backends.cuda.cufft_plan_cache.max_size = 8, or pad to a few lengths" },
	{ "cuFFT", NULL, GMT_NONE, "cuFFT plans", "reuse a few plans, or destroy each after use" },
	{ NULL, "/jax/", GMT_NONE,
	  "the executables that XLA compiles for every new shape or static argument, and their "
	  "constants",
	  "pass what changes as an ordinary argument of one shape, not in static_argnums or a "
	  "closure; or call jax.clear_caches() now and then" },
	{ "cuGraph", NULL, GMT_NONE, "CUDA graphs",
	  "capture a few graphs and reuse them, or destroy each after its last replay" },
	{ NULL, "/triton/", GMT_KIND_MODULE,
	  "the kernels that Triton compiles for every new value of a tl.constexpr", LOAD_ONCE },
	{ NULL, "/cupy/", GMT_KIND_MODULE, "the kernels that CuPy compiles for every new source",
	  "pass what changes as an argument, not in the kernel's source" },
	{ NULL, NULL, GMT_KIND_MODULE, NULL, LOAD_ONCE },
	{ NULL, NULL, GMT_KIND_STREAM, NULL,
	  "destroy each stream after its last use, or reuse a few" },
	{ NULL, NULL, GMT_KIND_CONTEXT, NULL,
	  "destroy each context after its last use, or use the primary one" },
	{ NULL, NULL, GMT_KIND_LOCAL_MEMORY, NULL,
	  "destroy each context after its last use, or use the primary one" },
	{ NULL, NULL, GMT_NONE, NULL,
	  "create the handle once and reuse it, or destroy it after use" },
};

/* By the patterns that the search for holders reports. */
static const struct {
	const char *pattern;
	const char *fix;
} holders[] = {
	{ "autograd",
	  "keep loss.item() or loss.detach() instead of the tensor, or use torch.no_grad()" },
	{ "cache", "give the cache a maxsize" },
	{ "closure", "let the function capture only what it needs, and remove hooks when done" },
	{ "traceback",
	  "keep str(error) instead of the exception, whose traceback holds every local" },
	{ "view", "keep a .clone() or .copy() of the slice: a view holds on to the whole tensor" },
	{ "frame", "del the variable, or close the generator, once it has been used" },
	{ "ipc", "share one tensor and copy_() into it: PyTorch keeps each exported tensor until "
		 "a receiver has opened and dropped it" },
};

static const struct library *library_of(const struct gmt_snapshot *snapshot,
					const struct gmt_site *site)
{
	const struct library *row = libraries;
	if (gmt_kind_category(site->kind) != GMT_CATEGORY_CONTEXT)
		return NULL;
	while ((row->label && !gmt_starts_with(site->tag.label, row->label)) ||
	       (row->kind != GMT_NONE && row->kind != site->kind) ||
	       (row->under && !gmt_growing_is_under(snapshot, site, row->under)))
		row++;
	return row;
}

const char *gmt_growing_library(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	const struct library *library = library_of(snapshot, site);
	return library ? library->name : NULL;
}

/* Numba's arrays come from no pool of its own. */
static const struct gmt_framework *framework_of(const struct gmt_snapshot *snapshot,
						const struct gmt_site *site)
{
	const struct gmt_framework *framework = gmt_framework_of(
		site->pool == GMT_NONE ? NULL : &snapshot->pools.items[site->pool]);
	bool is_numbas = !framework->pool && gmt_growing_is_under(snapshot, site, "/numba/cuda/");
	return is_numbas ? &gmt_framework_numba : framework;
}

/* NULL unless the program itself keeps the array, and the GPU has no further need of it. */
static const char *host_copy(const struct gmt_snapshot *snapshot, const struct gmt_site *site,
			     const struct gmt_growth *growth)
{
	const struct gmt_framework *framework = framework_of(snapshot, site);
	bool is_replaced = growth && growth->is_replaced;
	if (!site->held_by || !(is_replaced || gmt_ends_with(site->held_by, "]")) ||
	    gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE ||
	    (growth && growth->use == GMT_USE_MEANWHILE))
		return NULL;
	return framework->host_number && site->bytes <= SCALAR_BYTES * site->count
		       ? framework->host_number
		       : framework->host_array;
}

const char *gmt_growing_fix(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			    const struct gmt_site *site, const struct gmt_growth *growth)
{
	const struct library *library = library_of(snapshot, site);
	if (library)
		return library->fix;
	uint64_t full_bytes = gmt_growing_full_bytes(snapshot, site);
	if (full_bytes && growth)
		return gmt_arena_printf(
			arena, "lower %s: each entry takes about %s", site->limited_by,
			gmt_size(full_bytes / gmt_max(site->limit_entries, 1)).text);
	/* What is gone by the search may have been met by the census at a failure. */
	bool was_graph = !site->held_as && gmt_ends_with(site->seen.holder, "autograd graph");
	for (size_t i = 0; i < GMT_LENGTH(holders) && !(growth && growth->is_replaced); i++)
		if (gmt_same_text(was_graph ? "autograd" : site->held_as, holders[i].pattern))
			return holders[i].fix;
	const struct gmt_language_rules *language = gmt_language_of(snapshot, site->stack);
	if (language->fixes.growth)
		return language->fixes.growth;

	const char *copy = host_copy(snapshot, site, growth);
	const char *limit = "limit how many are kept";
	if (growth && growth->is_replaced)
		limit = "join only the latest few";
	else if (gmt_same_text(site->held_as, "list"))
		limit = "limit the list's length, as deque(maxlen=N) does";
	else if (gmt_same_text(site->held_as, "dict"))
		limit = "remove entries that are no longer needed";
	else if (!site->held_as && !snapshot->failures.count)
		limit = "limit how many are kept; gpumemtrace dump names the holder during a run";
	return copy ? gmt_arena_printf(arena, "keep %s of it instead, or %s", copy, limit) : limit;
}
