#include "tracer/cuda/driver.h"

#include <stdatomic.h>

#include "tracer/core/intern.h"
#include "tracer/ledger/journal.h"
#include "tracer/loader/dlsym.h"

#define AT(field) offsetof(struct gmt_driver, field)

struct gmt_driver gmt_driver;

static const struct gmt_import imports[] = {
	{ "cuDeviceGetCount", AT(device_count) },
	/* Not _v2: under MIG this one names the whole GPU, as the kernel driver does. */
	{ "cuDeviceGetUuid", AT(device_uuid) },
	{ "cuDeviceGetName", AT(device_name) },
	{ "cuDeviceTotalMem_v2", AT(device_bytes) },
	{ "cuDevicePrimaryCtxGetState", AT(primary_state) },
	{ "cuCtxGetCurrent", AT(current_context) },
	{ "cuCtxGetDevice", AT(current_device) },
	{ "cuCtxPushCurrent_v2", AT(push_context) },
	{ "cuCtxPopCurrent_v2", AT(pop_context) },
	{ "cuMemGetInfo_v2", AT(memory_info) },
	{ "cuPointerGetAttributes", AT(pointer_attributes) },
	{ "cuDeviceGetMemPool", AT(device_pool) },
	{ "cuMemPoolGetAttribute", AT(pool_attribute) },
	{ "cuDeviceGetGraphMemAttribute", AT(graph_memory) },
	{ "cuStreamIsCapturing", AT(is_capturing) },
	{ "cuThreadExchangeStreamCaptureMode", AT(exchange_capture_mode) },
	{ "cuFuncGetName", AT(function_name) },
	{ "cuKernelGetName", AT(kernel_name) },
	{ "cuFuncGetParamInfo", AT(function_parameter) },
	{ "cuKernelGetParamInfo", AT(kernel_parameter) },
	{ "cuGraphKernelNodeGetParams_v2", AT(node_kernel) },
	{ "cuGraphMemcpyNodeGetParams", AT(node_copy) },
	{ "cuGraphMemsetNodeGetParams", AT(node_memset) },
	{ "cuGraphGetNodes", AT(graph_nodes) },
	{ "cuGraphNodeGetType", AT(node_type) },
	{ "cuGraphMemAllocNodeGetParams", AT(node_allocation) },
	{ "cuGraphMemFreeNodeGetParams", AT(node_free) },
	{ "cuGraphChildGraphNodeGetGraph", AT(node_child) },
	{ "cuMemGetAddressRange_v2", AT(address_range) },
	{ "gpumemtrace_simulator", AT(simulator) },
};

static atomic_bool has_functions;
static atomic_bool has_gpus;

/* No thread waits for another here: the one that is looking may be waiting for the loader's lock,
 * and the holder of that lock may be in a constructor that calls CUDA. */
bool gmt_driver_init(void)
{
	if (atomic_load_explicit(&has_functions, memory_order_acquire))
		return true;
	void *handle = gmt_dl_loaded("libcuda.so.1");
	if (!handle)
		handle = gmt_dl_loaded("libcuda.so");
	if (!handle)
		return false;

	struct gmt_driver found;
	gmt_dl_import(handle, imports, GMT_LENGTH(imports), &found);
	gmt_ledger_lock();
	if (!has_functions)
		gmt_driver = found;
	atomic_store_explicit(&has_functions, true, memory_order_release);
	gmt_unlock();
	return true;
}

static void describe_gpu(int ordinal)
{
	CUuuid uuid;
	char name[128] = "";
	size_t bytes = 0;
	bool has_uuid = GMT_ASK(device_uuid, &uuid, ordinal);
	bool has_name = GMT_ASK(device_name, name, sizeof(name) - 1, ordinal);
	bool has_bytes = GMT_ASK(device_bytes, &bytes, ordinal);

	gmt_ledger_lock();
	struct gmt_gpu *gpu = has_uuid ? gmt_gpu_by_uuid((const uint8_t *)uuid.bytes)
				       : gmt_gpu_by_ordinal((uint32_t)ordinal);
	gmt_gpu_set_ordinal(gpu, (uint32_t)ordinal);
	if (gpu && has_name)
		gpu->facts.name = gmt_intern_text(name);
	if (gpu && has_bytes)
		gpu->facts.capacity_bytes = bytes;
	gmt_unlock();
}

void gmt_driver_describe_gpus(void)
{
	int count = 0;
	if (atomic_load(&has_gpus) || !has_functions || !GMT_ASK(device_count, &count))
		return;
	for (int ordinal = 0; ordinal < count && ordinal < GMT_MAX_GPUS; ordinal++)
		describe_gpu(ordinal);
	atomic_store(&has_gpus, true);
}

struct gmt_gpu *gmt_driver_gpu(int ordinal)
{
	gmt_driver_describe_gpus();
	struct gmt_gpu *gpu = gmt_gpu_known((uint32_t)ordinal);
	if (gpu)
		return gpu;
	gmt_ledger_lock();
	gpu = gmt_gpu_by_ordinal((uint32_t)ordinal);
	gmt_unlock();
	return gpu;
}

int gmt_driver_current_ordinal(void)
{
	CUdevice device = 0;
	return GMT_ASK(current_device, &device) ? device : 0;
}

bool gmt_driver_is_capturing(CUstream stream, bool per_thread_stream)
{
	if (!stream && per_thread_stream)
		stream = CU_STREAM_PER_THREAD;
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
	/* The legacy stream cannot be captured. */
	return stream && stream != CU_STREAM_LEGACY && GMT_ASK(is_capturing, stream, &status) &&
	       status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUstreamCaptureMode gmt_driver_relax(void)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	return GMT_ASK(exchange_capture_mode, &mode) ? mode : CU_STREAM_CAPTURE_MODE_RELAXED;
}

void gmt_driver_unrelax(CUstreamCaptureMode previous)
{
	if (gmt_driver.exchange_capture_mode)
		gmt_driver.exchange_capture_mode(&previous);
}

/* A launch takes a CUfunction or a CUkernel, and each query rejects the other kind. */
const char *gmt_driver_kernel_name(void *kernel)
{
	const char *name = NULL;
	if (GMT_ASK(function_name, &name, kernel) || GMT_ASK(kernel_name, &name, kernel))
		return name;
	return gmt_intern_get(gmt_intern_key(GMT_INTERN_KERNEL_NAME, (uintptr_t)kernel));
}
