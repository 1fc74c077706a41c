/* Stream-ordered pools, and each GPU's pool for graphs. They grow and shrink in 32 MiB chunks. */
#pragma once

#include "driver/memory.h"

enum { SIM_POOL_CHUNKS = 8192 };

struct CUmemPoolHandle_st {
	CUdevice device;
	bool on_host;
	bool is_destroyed; /* it goes with its last buffer */
	uint64_t threshold_bytes;
	uint64_t max_bytes; /* 0 for no limit */
	uint64_t reserved_bytes;
	struct sim_space space;
	size_t chunks_reached;
	struct sim_object *chunks[SIM_POOL_CHUNKS];
};

CUmemoryPool sim_graph_pool(CUdevice device);

/* Addresses only. 0 if there are none left. */
uint64_t sim_pool_take(CUmemoryPool pool, uint64_t bytes);
void sim_pool_return(CUmemoryPool pool, uint64_t address);

/* Puts video memory behind addresses of the pool. */
bool sim_pool_back(CUmemoryPool pool, uint64_t address, uint64_t bytes);

/* Each pool gives back what it holds unused above its release threshold. */
CUresult sim_synchronize(void);

CUresult sim_pool_default(CUmemoryPool *pool, CUdevice device);
CUresult sim_pool_current(CUmemoryPool *pool, CUdevice device);
CUresult sim_pool_make_current(CUdevice device, CUmemoryPool pool);
CUresult sim_pool_create(CUmemoryPool *pool, const CUmemPoolProps *properties);
CUresult sim_pool_destroy(CUmemoryPool pool);
CUresult sim_pool_trim(CUmemoryPool pool, uint64_t keep_bytes);
CUresult sim_pool_get(CUmemoryPool pool, CUmemPool_attribute which, uint64_t *value);
CUresult sim_pool_set(CUmemoryPool pool, CUmemPool_attribute which, const uint64_t *value);

/* With no pool, from the current one of the stream's GPU. */
CUresult sim_alloc_async(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream);
CUresult sim_free_async(CUdeviceptr address, CUstream stream);

CUresult sim_graph_memory_get(CUdevice device, CUgraphMem_attribute which, uint64_t *value);
CUresult sim_graph_memory_trim(CUdevice device);
