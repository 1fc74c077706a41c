#include "tracer/cuda/estimate.h"

#include <stdatomic.h>

#include "tracer/core/settings.h"
#include "tracer/cuda/nvml.h"
#include "tracer/ledger/blocks.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/objects.h"

GMT_HOT_DATA atomic_bool gmt_is_estimating;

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
uint64_t gmt_estimate_before_context(struct gmt_gpu *gpu)
{
	CUdevice device;
	uint64_t bytes = 0;
	if (!atomic_load(&gmt_is_estimating) || !gpu ||
	    (GMT_ASK(current_device, &device) && (uint32_t)device == gpu->facts.ordinal &&
	     read_used(NULL, &bytes)))
		return bytes;
	gmt_ledger_lock();
	bytes = gmt_gpu_total(gpu);
	gmt_unlock();
	return bytes;
}

/* Of two threads that retain a new primary context, the one that did not make it may return first,
 * before the other has counted what the kernel driver allocated. */
static bool is_observed(const struct gmt_gpu *gpu)
{
	gmt_lock();
	bool is_kernel = gpu->facts.source == GMT_SOURCE_KERNEL || gmt_objects_await_sites();
	gmt_unlock();
	return is_kernel;
}

static bool read_own(const struct gmt_gpu *gpu, uint64_t *bytes)
{
	struct gmt_nvml_reading reading;
	return gmt_nvml_read(gpu->facts.uuid, &reading) && gmt_nvml_own_bytes(&reading, bytes);
}

void gmt_estimate_context(struct gmt_gpu *gpu, struct gmt_callsite *callsite, CUcontext context,
			  uint32_t number, uint64_t used_before_bytes)
{
	if (is_observed(gpu))
		return;
	atomic_store(&gmt_is_estimating, true);

	uint64_t reading = 0;
	enum gmt_source source = GMT_SOURCE_CALLS;
	if (allows(GMT_SOURCE_NVML) && read_own(gpu, &reading))
		source = GMT_SOURCE_NVML;
	else if (allows(GMT_SOURCE_FREE_MEMORY) && context && read_used(context, &reading))
		source = GMT_SOURCE_FREE_MEMORY;

	gmt_ledger_lock();
	uint64_t before = source == GMT_SOURCE_NVML ? gmt_gpu_total(gpu) : used_before_bytes;
	/* Another thread may have seen the kernel driver allocate meanwhile. */
	if (gpu->facts.source == GMT_SOURCE_KERNEL) {
		gmt_unlock();
		return;
	}
	gpu->facts.source = source;
	/* As a block, it goes when the context does. No handle is so small a number. */
	gmt_blocks_add(
		GMT_SPACE_HANDLE, number,
		(struct gmt_block){
			.bytes = gmt_excess(reading, before),
			.context = number,
			.site = gmt_site_get((struct gmt_site_key){
				.callsite = callsite, .gpu = gpu, .kind = GMT_KIND_CONTEXT }),
		});
	gmt_unlock();
}

static void set_reserved(struct gmt_pool_record *pool, uint64_t bytes)
{
	struct gmt_site_record *site = gmt_site_get((struct gmt_site_key){
		.callsite = gmt_callsite_without_stack("(estimated)"),
		.gpu = pool->gpu,
		.backs = pool,
		.kind = GMT_KIND_SEGMENT,
	});
	if (site && bytes != pool->reserved_bytes)
		gmt_site_adjust(site, (int64_t)(bytes - pool->reserved_bytes), 0);
}

static bool ask_reserved(const struct gmt_pool_record *pool, uint64_t *bytes)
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

void gmt_estimate_pools(struct gmt_gpu *gpu)
{
	if (!atomic_load(&gmt_is_estimating) ||
	    !(gpu = gpu ? gpu : gmt_driver_gpu(gmt_driver_current_ordinal())) || is_observed(gpu))
		return;
	gmt_ledger_lock();
	for (struct gmt_pool_record *pool = gpu->pools; pool; pool = pool->next) {
		uint64_t bytes = 0;
		if (pool->kind != GMT_POOL_GRAPH && !pool->handle)
			continue;
		gmt_unlock();
		bool known = ask_reserved(pool, &bytes);
		gmt_ledger_lock();
		if (known)
			set_reserved(pool, bytes);
	}
	gmt_unlock();
}

void gmt_estimate_forget_pool(struct gmt_pool_record *pool)
{
	if (pool->gpu->facts.source != GMT_SOURCE_KERNEL) {
		set_reserved(pool, 0);
		pool->handle = NULL;
	}
}

void gmt_estimate_refresh(void)
{
	if (!atomic_load(&gmt_is_estimating))
		return;
	gmt_ledger_lock();
	struct gmt_gpu *gpu;
	for (size_t i = 0; (gpu = gmt_gpu_at(i)); i++) {
		uint64_t bytes = 0;
		if (gpu->facts.source != GMT_SOURCE_NVML)
			continue;
		gmt_unlock();
		bool listed = read_own(gpu, &bytes);
		gmt_ledger_lock();
		gpu->nvml_excess_bytes = listed ? (int64_t)(bytes - gpu->counted_bytes) : 0;
		gpu->facts.peak_total_bytes =
			gmt_max(gpu->facts.peak_total_bytes, gmt_gpu_total(gpu));
	}
	gmt_unlock();
}
