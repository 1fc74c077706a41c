#include "driver/pool.h"

#include <stdlib.h>
#include <string.h>

#include "driver/graph.h"
#include "driver/handle.h"
#include "driver/stream.h"

#define CHUNK_BYTES (32 * SIM_MIB)

enum { ALIGNMENT = 512 };

static CUmemoryPool default_pools[SIM_MAX_GPUS];
static CUmemoryPool current_pools[SIM_MAX_GPUS]; /* NULL for the default one */
static CUmemoryPool graph_pools[SIM_MAX_GPUS];

static CUmemoryPool create(CUdevice device, uint64_t threshold_bytes)
{
	CUmemoryPool pool = sim_handle_create(SIM_POOL, sizeof(*pool));
	pool->device = device;
	pool->threshold_bytes = threshold_bytes;
	pool->space.bytes = SIM_POOL_CHUNKS * CHUNK_BYTES;
	pool->space.start = sim_addresses_take(pool->space.bytes);
	return pool;
}

static bool is_pool(CUmemoryPool pool)
{
	return pool && sim_handle_is(SIM_POOL, pool) && !pool->is_destroyed;
}

static void trim(CUmemoryPool pool, uint64_t keep_bytes)
{
	for (size_t i = pool->chunks_reached; i-- > 0 && pool->reserved_bytes > keep_bytes;) {
		if (!pool->chunks[i] || pool->reserved_bytes - CHUNK_BYTES < keep_bytes ||
		    sim_buffers_overlap(pool->space.start + i * CHUNK_BYTES, CHUNK_BYTES))
			continue;
		sim_object_destroy(pool->chunks[i]);
		pool->chunks[i] = NULL;
		pool->reserved_bytes -= CHUNK_BYTES;
	}
}

static void destroy_if_unused(CUmemoryPool pool)
{
	if (!pool->is_destroyed || pool->space.count)
		return;
	trim(pool, 0);
	sim_addresses_return(pool->space.start);
	free(pool->space.ranges);
	sim_handle_destroy(SIM_POOL, pool);
}

CUmemoryPool sim_graph_pool(CUdevice device)
{
	if (!graph_pools[device])
		graph_pools[device] = create(device, UINT64_MAX);
	return graph_pools[device];
}

uint64_t sim_pool_take(CUmemoryPool pool, uint64_t bytes)
{
	return sim_space_take(&pool->space, sim_round_up(bytes, ALIGNMENT), NULL);
}

void sim_pool_return(CUmemoryPool pool, uint64_t address)
{
	sim_space_remove(&pool->space, address);
	destroy_if_unused(pool);
}

bool sim_pool_back(CUmemoryPool pool, uint64_t address, uint64_t bytes)
{
	unsigned gpu = sim_device_gpu(pool->device);
	size_t first = (address - pool->space.start) / CHUNK_BYTES;
	size_t end = (address - pool->space.start + bytes - 1) / CHUNK_BYTES + 1;
	if (pool->on_host) {
		sim_kernel_pin(gpu, bytes);
		return true;
	}
	if (bytes > sim_machine_capacity_bytes())
		return false;

	if (end > pool->chunks_reached)
		pool->chunks_reached = end;
	/* An H200's pool filled the GPU before it refused, and kept what it had taken. */
	for (size_t i = first; i < end; i++) {
		if (pool->chunks[i])
			continue;
		if ((pool->max_bytes && pool->reserved_bytes + CHUNK_BYTES > pool->max_bytes) ||
		    sim_kernel_free_bytes(gpu) < CHUNK_BYTES)
			return false;
		pool->chunks[i] = sim_object_create(gpu, CHUNK_BYTES);
		pool->reserved_bytes += CHUNK_BYTES;
	}
	return true;
}

CUresult sim_synchronize(void)
{
	for (size_t i = 0; i < sim_handle_count(SIM_POOL); i++) {
		CUmemoryPool pool = sim_handle_at(SIM_POOL, i);
		trim(pool, pool->threshold_bytes);
	}
	return CUDA_SUCCESS;
}

CUresult sim_pool_default(CUmemoryPool *pool, CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!default_pools[device])
		default_pools[device] = create(device, 0);
	*pool = default_pools[device];
	return CUDA_SUCCESS;
}

CUresult sim_pool_current(CUmemoryPool *pool, CUdevice device)
{
	if (!sim_is_device(device) || !current_pools[device])
		return sim_pool_default(pool, device);
	*pool = current_pools[device];
	return CUDA_SUCCESS;
}

CUresult sim_pool_make_current(CUdevice device, CUmemoryPool pool)
{
	if (!is_pool(pool) || pool->on_host || pool->device != device)
		return CUDA_ERROR_INVALID_VALUE;
	current_pools[device] = pool;
	return CUDA_SUCCESS;
}

CUresult sim_pool_create(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
	bool on_host = properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
	CUdevice device = on_host ? 0 : properties->location.id;
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	*pool = create(device, 0);
	(*pool)->on_host = on_host;
	/* maxSize, which older headers lack. */
	memcpy(&(*pool)->max_bytes, &properties->win32SecurityAttributes + 1, sizeof(uint64_t));
	return CUDA_SUCCESS;
}

CUresult sim_pool_destroy(CUmemoryPool pool)
{
	if (!is_pool(pool) || pool == default_pools[pool->device])
		return CUDA_ERROR_INVALID_VALUE;
	if (pool == current_pools[pool->device])
		current_pools[pool->device] = NULL;
	pool->is_destroyed = true;
	destroy_if_unused(pool);
	return CUDA_SUCCESS;
}

CUresult sim_pool_trim(CUmemoryPool pool, uint64_t keep_bytes)
{
	if (!is_pool(pool))
		return CUDA_ERROR_INVALID_VALUE;
	trim(pool, keep_bytes);
	return CUDA_SUCCESS;
}

CUresult sim_pool_get(CUmemoryPool pool, CUmemPool_attribute which, uint64_t *value)
{
	if (sim_capture_disturb())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (!is_pool(pool))
		return CUDA_ERROR_INVALID_VALUE;
	if (which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
		*value = pool->threshold_bytes;
	else if (which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
		*value = pool->reserved_bytes;
	else if (which == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
		*value = sim_buffers_bytes_in(pool);
	else
		return CUDA_ERROR_NOT_SUPPORTED;
	return CUDA_SUCCESS;
}

CUresult sim_pool_set(CUmemoryPool pool, CUmemPool_attribute which, const uint64_t *value)
{
	if (sim_capture_disturb())
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (!is_pool(pool) || which != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
		return CUDA_ERROR_INVALID_VALUE;
	pool->threshold_bytes = *value;
	return CUDA_SUCCESS;
}

CUresult sim_alloc_async(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
	stream = sim_stream(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (!pool)
		sim_pool_current(&pool, stream->device);
	if (!is_pool(pool))
		return CUDA_ERROR_INVALID_VALUE;
	*address = 0;
	if (!bytes)
		return CUDA_SUCCESS;
	if (stream->capture)
		return sim_graph_capture_alloc(stream->capture, address, bytes, pool->device);

	uint64_t start = sim_pool_take(pool, bytes);
	if (!start || !sim_pool_back(pool, start, bytes)) {
		sim_space_remove(&pool->space, start);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	sim_buffer_add((struct sim_buffer){
		.kind = SIM_POOLED,
		.address = start,
		.bytes = bytes,
		.device = pool->device,
		.pool = pool,
	});
	*address = start;
	return CUDA_SUCCESS;
}

CUresult sim_free_async(CUdeviceptr address, CUstream stream)
{
	CUgraphNode node;
	stream = sim_stream(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	return stream->capture ? sim_graph_add_free(&node, stream->capture, address)
			       : sim_free(address);
}

CUresult sim_graph_memory_get(CUdevice device, CUgraphMem_attribute which, uint64_t *value)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (which != CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)
		return CUDA_ERROR_NOT_SUPPORTED;
	*value = sim_graph_pool(device)->reserved_bytes;
	return CUDA_SUCCESS;
}

CUresult sim_graph_memory_trim(CUdevice device)
{
	return sim_is_device(device) ? sim_pool_trim(sim_graph_pool(device), 0)
				     : CUDA_ERROR_INVALID_DEVICE;
}
