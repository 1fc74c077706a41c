#include "tracer/hooks/attribution.h"

#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/cuda/driver.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/objects.h"
#include "tracer/lifecycle/startup.h"

enum { PATH_DEPTH = 24, PAGE_BYTES = 2 << 20, SMALL_FRACTION = 8 };

/* The innermost return addresses inside the driver. */
struct path {
	size_t depth;
	uintptr_t pcs[PATH_DEPTH];
};

struct gmt_pending {
	uint64_t id;
	uint64_t bytes;
	struct path path;
	struct gmt_pending *next;
};

struct attribution {
	enum gmt_kind kind;
	const char *label;
	struct gmt_pool_record *backs;
};

/* What only allocations of local memory (the threads' stacks) have on their stack. */
static struct path local_memory_path;
static _Atomic uint64_t heap_bytes = 8 << 20;

void gmt_attribution_set_heap_size(uint64_t bytes)
{
	heap_bytes = bytes;
}

__attribute__((noinline)) static void read_path(struct path *path)
{
	struct gmt_native_stack stack;
	gmt_native_read(GMT_ANCHOR(), &stack);
	for (size_t i = 0; i < stack.depth && path->depth < PATH_DEPTH; i++) {
		const struct gmt_module_record *module = gmt_modules_find(stack.pcs[i]);
		if (module && module->kind == GMT_MODULE_DRIVER)
			path->pcs[path->depth++] = stack.pcs[i];
		else if (path->depth)
			break;
	}
}

static size_t shared_depth(const struct path *a, const struct path *b)
{
	size_t depth = 0;
	while (depth < a->depth && depth < b->depth && a->pcs[depth] == b->pcs[depth])
		depth++;
	return depth;
}

static bool is_local_memory(const struct path *path)
{
	return local_memory_path.depth &&
	       shared_depth(path, &local_memory_path) == local_memory_path.depth;
}

/* Local memory is a new context's largest allocation. Later resizes share its innermost frames, up
 * to and including the first that the context's small allocations do not. The addresses change
 * with each build of the driver, so they can only be learnt here. */
static void learn_local_memory(const struct gmt_pending *first)
{
	const struct gmt_pending *largest = first;
	for (const struct gmt_pending *other = first; other; other = other->next)
		if (other->bytes >= largest->bytes)
			largest = other;

	size_t common = 0;
	for (const struct gmt_pending *other = first; other; other = other->next)
		if (other->bytes < largest->bytes / SMALL_FRACTION)
			common = gmt_max(common, shared_depth(&other->path, &largest->path));
	if (common && common < largest->path.depth) {
		local_memory_path = largest->path;
		local_memory_path.depth = common + 1;
	}
}

static struct attribution attribute_overhead(enum gmt_kind kind,
					     const struct gmt_callsite *callsite)
{
	if (callsite->library && kind != GMT_KIND_MODULE)
		kind = GMT_KIND_LIBRARY;
	return (struct attribution){ kind, callsite->library ? callsite->library : callsite->entry,
				     NULL };
}

static struct attribution attribute(const struct gmt_call *call, const struct gmt_pending *pending,
				    struct gmt_gpu *gpu, bool after_local_memory)
{
	if (is_local_memory(&pending->path))
		return (struct attribution){ GMT_KIND_LOCAL_MEMORY, call->kernel_name, NULL };
	if (call->backs && call->backs->gpu == gpu)
		return (struct attribution){ GMT_KIND_SEGMENT, NULL, call->backs };

	switch (call->active_call.purpose) {
	case GMT_PURPOSE_BUFFER:
		return (struct attribution){ GMT_KIND_SEGMENT, NULL, gmt_gpu_driver_pool(gpu) };
	case GMT_PURPOSE_CONTEXT:
		/* Local memory is the last thing that a bare context needs. What follows is code
		 * that is being loaded eagerly. */
		return (struct attribution){ after_local_memory ? GMT_KIND_MODULE
								: GMT_KIND_CONTEXT,
					     NULL, NULL };
	case GMT_PURPOSE_LAUNCH:
		if (pending->bytes > heap_bytes && pending->bytes <= heap_bytes + PAGE_BYTES &&
		    pending->bytes > PAGE_BYTES)
			return (struct attribution){ GMT_KIND_OTHER,
						     "the heap for malloc in kernels", NULL };
		return (struct attribution){ GMT_KIND_MODULE, call->kernel_name, NULL };
	case GMT_PURPOSE_CODE:
		return (struct attribution){ GMT_KIND_MODULE,
					     call->callsite->library ? call->callsite->library
								     : call->kernel_name,
					     NULL };
	case GMT_PURPOSE_STREAM:
		return attribute_overhead(GMT_KIND_STREAM, call->callsite);
	default:
		return attribute_overhead(GMT_KIND_OTHER, call->callsite);
	}
}

static void assign(uint64_t id, struct gmt_gpu *gpu, struct gmt_callsite *callsite,
		   struct attribution attribution)
{
	struct gmt_site_record *site =
		gmt_site_get((struct gmt_site_key){ .callsite = callsite,
						    .gpu = gpu,
						    .backs = attribution.backs,
						    .kind = attribution.kind });
	gmt_site_label(site, gmt_intern_text(attribution.label), false);
	gmt_objects_assign(id, gpu, site);
}

static struct gmt_pending *oldest_first(struct gmt_pending *pending)
{
	struct gmt_pending *reversed = NULL;
	while (pending) {
		struct gmt_pending *next = pending->next;
		pending->next = reversed;
		reversed = pending;
		pending = next;
	}
	return reversed;
}

struct gmt_gpu *gmt_attribution_gpu(struct gmt_call *call)
{
	struct gmt_gpu *likely = gmt_call_gpu(call);
	struct gmt_gpu *gpu = NULL;
	gmt_ledger_lock();
	for (const struct gmt_pending *next = gmt_thread.pending; next && !gpu; next = next->next)
		gpu = gmt_objects_gpu(next->id, likely);
	gmt_unlock();
	return gpu;
}

void gmt_attribution_settle(struct gmt_call *call)
{
	struct gmt_gpu *likely = gmt_call_gpu(call);
	gmt_call_callsite(call);
	if (call->kernel && !call->kernel_name)
		call->kernel_name = gmt_driver_kernel_name(call->kernel);

	gmt_ledger_lock();
	struct gmt_pending *pending = oldest_first(gmt_thread.pending);
	gmt_thread.pending = NULL;
	if (call->active_call.purpose == GMT_PURPOSE_CONTEXT && !call->had_context &&
	    !local_memory_path.depth)
		learn_local_memory(pending);

	bool after_local_memory = false;
	while (pending) {
		struct gmt_gpu *gpu = gmt_objects_gpu(pending->id, likely);
		/* Handles are reused at once, so a later object of this call may have the same. */
		for (const struct gmt_pending *later = pending->next; gpu && later;
		     later = later->next)
			if (later->id == pending->id)
				gpu = NULL;
		if (gpu)
			assign(pending->id, gpu, call->callsite,
			       attribute(call, pending, gpu, after_local_memory));
		gmt_thread.repeats_event = true;
		if (call->backs)
			call->backs->chunk_bytes = pending->bytes;
		after_local_memory |= is_local_memory(&pending->path);

		struct gmt_pending *done = pending;
		pending = pending->next;
		gmt_heap_free(done, sizeof(*done));
	}
	gmt_thread.repeats_event = false;
	gmt_unlock();
}

static struct attribution attribute_unhooked(const struct gmt_callsite *callsite,
					     const struct path *path, struct gmt_gpu *gpu)
{
	static const char *const buffers[] = { "cuMemAlloc", "cuMemCreate", "cuArray",
					       "cuMipmapped", NULL };
	static const char *const code[] = { "cuLaunch", "cuModule",    "cuLibrary", "cuKernel",
					    "cuFunc",	"cuOccupancy", NULL };
	static const char *const contexts[] = { "cuCtxCreate", "cuDevicePrimaryCtxRetain", NULL };

	if (is_local_memory(path))
		return (struct attribution){ GMT_KIND_LOCAL_MEMORY, NULL, NULL };
	if (gmt_any_of(gmt_starts_with, callsite->entry, buffers) && gmt_thread.in_runtime)
		return (struct attribution){ GMT_KIND_SEGMENT, NULL, gmt_gpu_driver_pool(gpu) };
	if (gmt_any_of(gmt_starts_with, callsite->entry, buffers) && !callsite->library)
		return (struct attribution){ GMT_KIND_SEGMENT, NULL,
					     gmt_gpu_pool(gpu, GMT_POOL_OPAQUE, "unhooked calls",
							  NULL) };
	if (gmt_any_of(gmt_starts_with, callsite->entry, contexts))
		return (struct attribution){ GMT_KIND_CONTEXT, NULL, NULL };
	if (gmt_any_of(gmt_starts_with, callsite->entry, code))
		return (struct attribution){ GMT_KIND_MODULE, callsite->library, NULL };
	return attribute_overhead(gmt_starts_with(callsite->entry, "cuStreamCreate")
					  ? GMT_KIND_STREAM
					  : GMT_KIND_OTHER,
				  callsite);
}

static void add_unhooked(uint64_t id, const struct path *path)
{
	struct gmt_callsite *callsite = gmt_tracer_is_started() ? gmt_callsite_capture(NULL) : NULL;
	gmt_ledger_lock();
	if (!callsite)
		callsite = gmt_callsite_without_stack("(before CUDA was used)");
	struct gmt_gpu *gpu = gmt_objects_gpu(id, NULL);
	if (!gpu)
		gpu = gmt_objects_gpu(id, gmt_gpu_by_ordinal(0));
	if (gpu)
		assign(id, gpu, callsite, attribute_unhooked(callsite, path, gpu));
	gmt_unlock();

	/* Graphics and video libraries allocate this way too, in processes that never use CUDA. */
	if (path->depth)
		gmt_tracer_activate();
}

void gmt_attribution_add(uint64_t id, uint64_t bytes)
{
	const struct gmt_active_call *call = gmt_call_around(__builtin_frame_address(0));
	struct path path = { 0 };
	if (gmt_tracer_is_started() && !(call && call->purpose == GMT_PURPOSE_BUFFER))
		read_path(&path);
	if (!call) {
		add_unhooked(id, &path);
		return;
	}
	gmt_ledger_lock();
	struct gmt_pending *pending = gmt_heap_alloc(sizeof(*pending));
	if (pending) {
		*pending = (struct gmt_pending){ id, bytes, path, gmt_thread.pending };
		gmt_thread.pending = pending;
	}
	gmt_unlock();
}
