/* The questions that the tracer itself asks the driver. None of them synchronizes, creates a
 * context or disturbs a stream capture. Never call these with the lock held. */
#pragma once

#include <cuda.h>

#include "tracer/ledger/gpus.h"

/* Any of these may be NULL: the driver may be old, or not loaded at all. */
struct gmt_driver {
	CUresult (*device_count)(int *count);
	CUresult (*device_uuid)(CUuuid *uuid, CUdevice device);
	CUresult (*device_name)(char *name, int length, CUdevice device);
	CUresult (*device_bytes)(size_t *bytes, CUdevice device);
	CUresult (*primary_state)(CUdevice device, unsigned *flags, int *active);
	CUresult (*current_context)(CUcontext *context);
	CUresult (*current_device)(CUdevice *device);
	CUresult (*push_context)(CUcontext context);
	CUresult (*pop_context)(CUcontext *context);
	CUresult (*memory_info)(size_t *free_bytes, size_t *total_bytes);
	CUresult (*pointer_attributes)(unsigned count, const CUpointer_attribute *which,
				       void **values, CUdeviceptr address);
	CUresult (*device_pool)(CUmemoryPool *pool, CUdevice device);
	CUresult (*pool_attribute)(CUmemoryPool pool, CUmemPool_attribute which, void *value);
	CUresult (*graph_memory)(CUdevice device, CUgraphMem_attribute which, void *value);
	CUresult (*is_capturing)(CUstream stream, CUstreamCaptureStatus *status);
	CUresult (*exchange_capture_mode)(CUstreamCaptureMode *mode);
	CUresult (*function_name)(const char **name, void *function);
	CUresult (*kernel_name)(const char **name, void *kernel);
	CUresult (*function_parameter)(void *function, size_t index, size_t *offset, size_t *bytes);
	CUresult (*kernel_parameter)(void *kernel, size_t index, size_t *offset, size_t *bytes);
	CUresult (*node_kernel)(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *launch);
	CUresult (*node_copy)(CUgraphNode node, CUDA_MEMCPY3D *copy);
	CUresult (*node_memset)(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *fill);
	CUresult (*graph_nodes)(CUgraph graph, CUgraphNode *nodes, size_t *count);
	CUresult (*node_type)(CUgraphNode node, CUgraphNodeType *type);
	CUresult (*node_allocation)(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *parameters);
	CUresult (*node_free)(CUgraphNode node, CUdeviceptr *address);
	CUresult (*node_child)(CUgraphNode node, CUgraph *graph);
	CUresult (*address_range)(CUdeviceptr *base, size_t *bytes, CUdeviceptr address);
	const void *simulator;
};

extern struct gmt_driver gmt_driver;

/* True if the function exists and succeeds. */
#define GMT_ASK(function, ...) \
	(gmt_driver.function && gmt_driver.function(__VA_ARGS__) == CUDA_SUCCESS)

/* Finds the functions in the driver that the program has loaded. It never loads one, and is false
 * if there is none. */
bool gmt_driver_init(void);

/* Gives each visible GPU its ordinal, name and size, as soon as the driver will say. */
void gmt_driver_describe_gpus(void);

struct gmt_gpu *gmt_driver_gpu(int ordinal);

/* 0 if there is no current context. */
int gmt_driver_current_ordinal(void);

bool gmt_driver_is_capturing(CUstream stream, bool per_thread_stream);

/* Some queries invalidate a capture on another thread unless they stand between these two. */
CUstreamCaptureMode gmt_driver_relax(void);
void gmt_driver_unrelax(CUstreamCaptureMode previous);

/* Mangled; NULL if the driver will not say. */
const char *gmt_driver_kernel_name(void *kernel);
