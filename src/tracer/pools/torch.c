/* libtorch 2.x. Its caching allocator tells the profiler of every block, through functions that
 * live in another library and can therefore be interposed. The cudaMallocAsync backend does not,
 * but there each tensor is a driver call. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

#include "tracer/core/stage.h"
#include "tracer/loader/dlsym.h"
#include "tracer/pools/record.h"
#include "tracer/pools/torch_model.h"
#include "tracer/stacks/callsite.h"

#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define ENGINE "_ZN5torch8autograd6Engine"
#define ENGINE_EXECUTE \
	ENGINE "7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"
#define ENGINE_EXECUTE_2_16 ENGINE_EXECUTE "b"
#define ENGINE_THREAD ENGINE "11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb"

/* c10::Device: the type in the low byte, the index in the next. */
enum { DEVICE_TYPE_CUDA = 1 };

/* With its cache off, by a variable or at run time, the allocator's entry calls cudaMalloc itself
 * or through uncached_allocate(). The cache gets there through its GPU's malloc() and then
 * alloc_block(), which are too large to be inlined. */
enum { MAX_UNCACHED_FRAMES = 2 };

static bool bypasses_pool(const struct gmt_adapter_call *call)
{
	return gmt_same_text(call->entry, "cuMemAlloc_v2") && !call->is_indirect &&
	       call->depth < call->stack_depth && call->depth <= MAX_UNCACHED_FRAMES;
}

/* The text of python/torch_private_pools.py. */
extern const char gmt_torch_private_pools_source[];

static const struct gmt_private_pools private_pools = { "/torch/_inductor/cudagraph_trees.py",
							gmt_torch_private_pools_source };

GMT_ADAPTER(adapter) = {
	.name = "torch",
	.module_file = "libc10_cuda",
	.kind = GMT_POOL_CACHE,
	.passes_async_through = true,
	.fills_from_libraries = true,
	.private_pools = &private_pools,
	.bypasses_pool = bypasses_pool,
	.describe = gmt_torch_describe,
};

/* Python loads libtorch with RTLD_LOCAL, where RTLD_NEXT does not look. */
GMT_NOINLINE static void *find_original(void *_Atomic *slot, const char *name)
{
	void *found = gmt_dl_next(slot, name);
	if (!found)
		atomic_store(slot, found = gmt_dl_find_anywhere(name));
	return found;
}

static inline void *original(void *_Atomic *slot, const char *name)
{
	void *found = atomic_load_explicit(slot, memory_order_relaxed);
	return found ? found : find_original(slot, name);
}

GMT_EXPORT void gmt_torch_report_usage(void *address, int64_t bytes, size_t allocated,
				       size_t reserved, uint16_t device) __asm__(REPORT_USAGE);
GMT_HOT void gmt_torch_report_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
				    uint16_t device)
{
	static GMT_HOT_DATA void *_Atomic slot;
	__typeof__(&gmt_torch_report_usage) real = original(&slot, REPORT_USAGE);
	if ((device & 0xFF) == DEVICE_TYPE_CUDA && bytes > 0)
		gmt_pool_allocated(&adapter, device >> 8, (uintptr_t)address, (uint64_t)bytes);
	else if ((device & 0xFF) == DEVICE_TYPE_CUDA && bytes < 0)
		gmt_pool_freed(&adapter, (uintptr_t)address);
	if (real)
		real(address, bytes, allocated, reserved, device);
}

GMT_EXPORT void gmt_torch_report_failure(int64_t bytes, size_t allocated, size_t reserved,
					 uint16_t device) __asm__(REPORT_FAILURE);
void gmt_torch_report_failure(int64_t bytes, size_t allocated, size_t reserved, uint16_t device)
{
	static void *_Atomic slot;
	__typeof__(&gmt_torch_report_failure) real = original(&slot, REPORT_FAILURE);
	if ((device & 0xFF) == DEVICE_TYPE_CUDA)
		gmt_pool_failed(&adapter, device >> 8, (uint64_t)bytes);
	if (real)
		real(bytes, allocated, reserved, device);
}

static void find_worker(void)
{
	static atomic_bool looked;
	if (atomic_load(&looked))
		return;
	struct gmt_code code = gmt_code_at(gmt_dl_find_anywhere(ENGINE_THREAD));
	gmt_callsite_set_worker(code.start, code.bytes);
	atomic_store(&looked, true);
}

/* A std::vector. Being too large for registers, it is returned through a hidden pointer in C as in
 * C++, whichever register the architecture passes that in. */
struct vector {
	void *bounds[3];
};

/* Engine::execute hands a backward pass to one thread for each GPU, and waits. This is the only
 * moment at which the caller's stack can be read safely. If it throws, the pass is taken to run
 * until the next one, or until memory runs out. */
GMT_INLINE bool begin_backward(void)
{
	if (!gmt_tracer_is_active())
		return false;
	find_worker();
	if (!gmt_callsite_hand_over())
		return false;
	gmt_pool_backward(GMT_BACKWARD_BEGINS);
	return true;
}

GMT_EXPORT struct vector gmt_torch_execute(void *engine, const void *roots, const void *inputs,
					   bool keep_graph, bool create_graph, bool accumulate,
					   const void *outputs) __asm__(ENGINE_EXECUTE);
struct vector gmt_torch_execute(void *engine, const void *roots, const void *inputs,
				bool keep_graph, bool create_graph, bool accumulate,
				const void *outputs)
{
	static void *_Atomic slot;
	__typeof__(&gmt_torch_execute) real = original(&slot, ENGINE_EXECUTE);
	bool has_begun = begin_backward();
	struct vector results =
		real(engine, roots, inputs, keep_graph, create_graph, accumulate, outputs);
	if (has_begun)
		gmt_pool_backward(GMT_BACKWARD_ENDS);
	return results;
}

GMT_EXPORT struct vector gmt_torch_execute_2_16(void *engine, const void *roots, const void *inputs,
						bool keep_graph, bool create_graph, bool accumulate,
						const void *outputs,
						bool is_strict) __asm__(ENGINE_EXECUTE_2_16);
struct vector gmt_torch_execute_2_16(void *engine, const void *roots, const void *inputs,
				     bool keep_graph, bool create_graph, bool accumulate,
				     const void *outputs, bool is_strict)
{
	static void *_Atomic slot;
	__typeof__(&gmt_torch_execute_2_16) real = original(&slot, ENGINE_EXECUTE_2_16);
	bool has_begun = begin_backward();
	struct vector results = real(engine, roots, inputs, keep_graph, create_graph, accumulate,
				     outputs, is_strict);
	if (has_begun)
		gmt_pool_backward(GMT_BACKWARD_ENDS);
	return results;
}
