#include "tracer/cuda/estimate.h"

#include <stdatomic.h>

#include "tracer/core/settings.h"
#include "tracer/cuda/driver.h"
#include "tracer/cuda/nvml.h"

static atomic_bool is_estimating;

static bool allows(enum gmt_source source)
{
	return gmt_settings()->options.source <= source;
}

/* By all processes. Needs a context on that GPU. */
static bool read_used(CUcontext context, uint64_t *bytes)
{
	size_t free_bytes;
	size_t total_bytes;
	if (context && !GMT_ASK(push_context, context))
		return false;
	CUstreamCaptureMode mode = gmt_driver_relax();
	bool known = GMT_ASK(memory_info, &free_bytes, &total_bytes);
	gmt_driver_unrelax(mode);
	if (context && gmt_driver.pop_context)
		gmt_driver.pop_context(&context);
	*bytes = known ? gmt_excess(total_bytes, free_bytes) : 0;
	return known;
}

/* Before the first context there is no way to ask, so that one's estimate takes in whatever other
 * processes hold. The report says so. */
void gmt_estimate_before_context(struct gmt_call *call)
{
	CUdevice device;
	if (!atomic_load(&is_estimating) || !call->gpu)
		return;
	if (!GMT_ASK(current_device, &device) || (uint32_t)device != call->gpu->facts.ordinal ||
	    !read_used(NULL, &call->used_before_bytes))
		call->used_before_bytes = gmt_gpu_total(call->gpu);
}

static bool read_own(const struct gmt_gpu *gpu, uint64_t *bytes)
{
	struct gmt_nvml_reading reading;
	return gmt_nvml_read(gpu->facts.uuid, &reading) && gmt_nvml_own_bytes(&reading, bytes);
}

void gmt_estimate_context(struct gmt_call *call, CUcontext context, uint32_t number)
{
	struct gmt_gpu *gpu = call->gpu;
	if (gpu->facts.source == GMT_SOURCE_KERNEL)
		return;
	atomic_store(&is_estimating, true);

	uint64_t reading = 0;
	enum gmt_source source = GMT_SOURCE_CALLS;
	if (allows(GMT_SOURCE_NVML) && read_own(gpu, &reading))
		source = GMT_SOURCE_NVML;
	else if (allows(GMT_SOURCE_FREE_MEMORY) && context && read_used(context, &reading))
		source = GMT_SOURCE_FREE_MEMORY;

	gmt_lock();
	uint64_t before = source == GMT_SOURCE_NVML ? gmt_gpu_total(gpu) : call->used_before_bytes;
	gpu->facts.source = source;
	/* As a block, it goes when the context does. No handle is so small a number. */
	gmt_blocks_add(
		GMT_SPACE_HANDLE, number,
		(struct gmt_block){
			.bytes = gmt_excess(reading, before),
			.context = number,
			.account = gmt_account_get((struct gmt_account_key){
				.origin = call->origin, .gpu = gpu, .kind = GMT_KIND_CONTEXT }),
		});
	gmt_unlock();
}

static void set_reserved(struct gmt_reservoir *pool, uint64_t bytes)
{
	struct gmt_account *account = gmt_account_get((struct gmt_account_key){
		.origin = gmt_origin_without_stack("(estimated)"),
		.gpu = pool->gpu,
		.backs = pool,
		.kind = GMT_KIND_SEGMENT,
	});
	if (account && bytes != pool->reserved_bytes)
		gmt_account_adjust(account, (int64_t)(bytes - pool->reserved_bytes), 0);
}

static bool ask_reserved(const struct gmt_reservoir *pool, uint64_t *bytes)
{
	CUstreamCaptureMode mode = gmt_driver_relax();
	bool known = pool->kind == GMT_POOL_GRAPH
			     ? GMT_ASK(graph_memory, (CUdevice)pool->gpu->facts.ordinal,
				       CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, bytes)
			     : GMT_ASK(pool_attribute, pool->handle,
				       CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, bytes);
	gmt_driver_unrelax(mode);
	return known;
}

void gmt_estimate_pools(struct gmt_call *call)
{
	struct gmt_gpu *gpu = atomic_load(&is_estimating) ? gmt_call_gpu(call) : NULL;
	if (!gpu || gpu->facts.source == GMT_SOURCE_KERNEL)
		return;
	gmt_lock();
	for (struct gmt_reservoir *pool = gpu->pools; pool; pool = pool->next) {
		uint64_t bytes = 0;
		if (pool->kind != GMT_POOL_GRAPH && !pool->handle)
			continue;
		gmt_unlock();
		bool known = ask_reserved(pool, &bytes);
		gmt_lock();
		if (known)
			set_reserved(pool, bytes);
	}
	gmt_unlock();
}

void gmt_estimate_forget_pool(struct gmt_reservoir *pool)
{
	if (pool->gpu->facts.source != GMT_SOURCE_KERNEL) {
		set_reserved(pool, 0);
		pool->handle = NULL;
	}
}

void gmt_estimate_refresh(void)
{
	if (!atomic_load(&is_estimating))
		return;
	gmt_lock();
	struct gmt_gpu *gpu;
	for (size_t i = 0; (gpu = gmt_gpu_at(i)); i++) {
		uint64_t bytes = 0;
		if (gpu->facts.source != GMT_SOURCE_NVML)
			continue;
		gmt_unlock();
		bool listed = read_own(gpu, &bytes);
		gmt_lock();
		gpu->nvml_excess_bytes = listed ? (int64_t)(bytes - gpu->counted_bytes) : 0;
		gpu->facts.peak_total_bytes =
			gmt_max(gpu->facts.peak_total_bytes, gmt_gpu_total(gpu));
	}
	gmt_unlock();
}
