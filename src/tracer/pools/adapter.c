#include "tracer/pools/adapter.h"

#include <errno.h>

#include "tracer/core/thread.h"
#include "tracer/dump/triggers.h"
#include "tracer/ledger/incidents.h"
#include "tracer/life/state.h"

/* Pools that we know of and cannot see into. */
static const struct gmt_adapter opaque[] = {
	{ .name = "cupy", .module_path = "/cupy/cuda/memory." },
	{ .name = "jax", .module_path = "xla_cuda_plugin" },
	{ .name = "jax", .module_path = "/jaxlib/" },
	{ .name = "tensorflow", .module_path = "libtensorflow_" },
	{ .name = "onnxruntime", .module_path = "libonnxruntime" },
	{ .name = "rmm", .module_path = "librmm" },
};

const struct gmt_adapter *gmt_adapter_for(const char *module_path)
{
	if (strstr(module_path, gmt_torch_adapter.module_path))
		return &gmt_torch_adapter;
	for (size_t i = 0; i < GMT_LENGTH(opaque); i++)
		if (strstr(module_path, opaque[i].module_path))
			return &opaque[i];
	return NULL;
}

struct gmt_reservoir *gmt_adapter_pool(const struct gmt_adapter *adapter, struct gmt_gpu *gpu)
{
	return gmt_gpu_pool(gpu, adapter->sees_blocks ? GMT_POOL_CACHE : GMT_POOL_OPAQUE,
			    adapter->name, NULL);
}

void gmt_adapter_allocated(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
			   uint64_t bytes)
{
	int saved_errno = errno;
	gmt_tracer_start();
	gmt_thread.last_ordinal = ordinal;
	struct gmt_origin *origin = gmt_origin_capture(NULL);

	gmt_lock();
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(ordinal);
	struct gmt_account *account = gmt_account_get((struct gmt_account_key){
		.origin = origin,
		.gpu = gpu,
		.pool = gmt_adapter_pool(adapter, gpu),
		.kind = GMT_KIND_TENSOR,
	});
	gmt_blocks_add(
		GMT_SPACE_TENSOR, address,
		(struct gmt_block){ .address = address, .bytes = bytes, .account = account });
	gmt_unlock();

	gmt_tracer_activate();
	errno = saved_errno;
}

void gmt_adapter_freed(uint64_t address)
{
	int saved_errno = errno;
	gmt_trigger_before_free();
	gmt_lock();
	gmt_blocks_take(GMT_SPACE_TENSOR, address, NULL);
	gmt_unlock();
	errno = saved_errno;
}

void gmt_adapter_failed(uint32_t ordinal, uint64_t bytes)
{
	int saved_errno = errno;
	gmt_tracer_start();
	struct gmt_origin *origin = gmt_origin_capture(NULL);

	gmt_lock();
	struct gmt_failure_record *record =
		gmt_incidents_failed(origin, gmt_gpu_by_ordinal(ordinal), bytes);
	if (record)
		record->thread = NULL;
	gmt_unlock();

	gmt_tracer_activate();
	gmt_trigger_out_of_memory(record);
	errno = saved_errno;
}
