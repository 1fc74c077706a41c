/* Buffers that have an address, arrays, and virtual memory. */
#pragma once

#include "driver/context.h"
#include "driver/space.h"

enum sim_kind { SIM_DEVICE, SIM_POOLED, SIM_MANAGED, SIM_PINNED, SIM_IMPORTED };

struct sim_buffer {
	enum sim_kind kind;
	uint64_t address;
	uint64_t bytes;
	CUdevice device;
	CUcontext context; /* that takes it along when it goes, if any */
	struct sim_page *page;
	CUmemoryPool pool;
	bool belongs_to_graph;
	uint64_t exporter[2];
	unsigned references;
};

/* What an IPC handle or an exported pool pointer holds. */
struct sim_export {
	uint64_t exporter[2]; /* pid and address */
	uint64_t bytes;
};

/* Unused device addresses, in whole pages. */
uint64_t sim_addresses_take(uint64_t bytes);
void sim_addresses_return(uint64_t address);

/* Makes it live. */
struct sim_buffer *sim_buffer_add(struct sim_buffer buffer);

/* The live buffer that holds the address, or NULL. */
struct sim_buffer *sim_buffer_find(uint64_t address);
bool sim_buffers_overlap(uint64_t address, uint64_t bytes);
uint64_t sim_buffers_bytes_in(CUmemoryPool pool);

void sim_memory_sweep(CUcontext context);

CUresult sim_alloc(CUdeviceptr *address, size_t bytes);
CUresult sim_alloc_32(unsigned *address, unsigned bytes);
CUresult sim_alloc_pitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height);
CUresult sim_alloc_pitch_32(unsigned *address, unsigned *pitch, unsigned width, unsigned height);
CUresult sim_alloc_managed(CUdeviceptr *address, size_t bytes);
CUresult sim_alloc_pinned(void **address, size_t bytes);
CUresult sim_free(CUdeviceptr address);
CUresult sim_free_pinned(void *address);
CUresult sim_register(void *address, size_t bytes);
CUresult sim_unregister(void *address);
CUresult sim_mapped_address(CUdeviceptr *address, void *on_host);
CUresult sim_touch(CUdeviceptr address, size_t bytes);
CUresult sim_address_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address);
CUresult sim_pointer_attributes(unsigned count, const CUpointer_attribute *which, void **values,
				CUdeviceptr address);

CUresult sim_export(void *shared, CUdeviceptr address);
CUresult sim_import(CUdeviceptr *address, const void *shared);
CUresult sim_import_external(CUdeviceptr *address, CUexternalMemory memory,
			     const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part);
CUresult sim_close_import(CUdeviceptr address);

void sim_array_sweep(CUcontext context);
CUresult sim_array_create(void **array, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels);
CUresult sim_array_destroy(void *array);

CUresult sim_virtual_reserve(CUdeviceptr *address, size_t bytes);
CUresult sim_virtual_unreserve(CUdeviceptr address);
CUresult sim_virtual_create(void **handle, size_t bytes, const CUmemAllocationProp *where);
CUresult sim_virtual_export(int *fd, void *handle);
CUresult sim_virtual_import(void **handle, int fd);
CUresult sim_virtual_retain(void **handle, uint64_t address);
CUresult sim_virtual_release(void *handle);
CUresult sim_virtual_map(CUdeviceptr address, size_t bytes, void *handle);
CUresult sim_virtual_unmap(CUdeviceptr address, size_t bytes);
