/* Virtual memory. An allocation lasts until it is both released and mapped nowhere, and belongs to
 * no context. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/handle.h"
#include "driver/memory.h"

struct physical {
	struct sim_object *object; /* NULL if it is on the host, or another process's */
	uint64_t bytes;
	unsigned handles;
	unsigned mappings;
};

static struct sim_space mappings;

static struct physical *create(struct sim_object *object, uint64_t bytes)
{
	struct physical *physical = sim_handle_create(SIM_PHYSICAL, sizeof(*physical));
	*physical = (struct physical){ .object = object, .bytes = bytes, .handles = 1 };
	return physical;
}

static struct physical *held(void *handle)
{
	struct physical *physical = handle;
	return sim_handle_is(SIM_PHYSICAL, handle) && physical->handles ? physical : NULL;
}

static void destroy_if_unused(struct physical *physical)
{
	if (physical->handles || physical->mappings)
		return;
	sim_object_destroy(physical->object);
	sim_handle_destroy(SIM_PHYSICAL, physical);
}

CUresult sim_virtual_reserve(CUdeviceptr *address, size_t bytes)
{
	*address = sim_addresses_take(bytes);
	return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_virtual_unreserve(CUdeviceptr address)
{
	sim_addresses_return(address);
	return CUDA_SUCCESS;
}

CUresult sim_virtual_create(void **handle, size_t bytes, const CUmemAllocationProp *where)
{
	struct sim_object *object = NULL;
	if (!bytes || bytes % SIM_PAGE_BYTES)
		return CUDA_ERROR_INVALID_VALUE;
	enum { LOCALITY_DOMAIN = 6 };
	bool is_part = (int)where->location.type == LOCALITY_DOMAIN;
	CUdevice device = is_part ? where->location.id & 0xFF : where->location.id;
	if (!is_part && where->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
		sim_kernel_pin(0, bytes);
	} else if (sim_is_device(device)) {
		object = sim_object_create(sim_device_gpu(device), bytes);
		if (!object)
			return CUDA_ERROR_OUT_OF_MEMORY;
	} else {
		return CUDA_ERROR_INVALID_DEVICE;
	}
	*handle = create(object, bytes);
	return CUDA_SUCCESS;
}

/* The file stands for the allocation, and tells the importer its size. */
CUresult sim_virtual_export(int *fd, void *handle)
{
	const struct physical *physical = held(handle);
	if (!physical)
		return CUDA_ERROR_INVALID_VALUE;
	*fd = memfd_create("simulated", 0);
	return *fd >= 0 && ftruncate(*fd, (off_t)physical->bytes) == 0
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult sim_virtual_import(void **handle, int fd)
{
	struct stat file;
	if (fstat(fd, &file) != 0)
		return CUDA_ERROR_INVALID_VALUE;
	*handle = create(NULL, (uint64_t)file.st_size);
	return CUDA_SUCCESS;
}

CUresult sim_virtual_retain(void **handle, uint64_t address)
{
	const struct sim_range *mapping = sim_space_find(&mappings, address);
	if (!mapping)
		return CUDA_ERROR_INVALID_VALUE;
	struct physical *physical = mapping->owner;
	physical->handles++;
	*handle = physical;
	return CUDA_SUCCESS;
}

CUresult sim_virtual_release(void *handle)
{
	struct physical *physical = held(handle);
	if (!physical)
		return CUDA_ERROR_INVALID_VALUE;
	physical->handles--;
	destroy_if_unused(physical);
	return CUDA_SUCCESS;
}

CUresult sim_virtual_map(CUdeviceptr address, size_t bytes, void *handle)
{
	struct physical *physical = held(handle);
	if (!physical || bytes != physical->bytes || sim_space_find(&mappings, address))
		return CUDA_ERROR_INVALID_VALUE;
	physical->mappings++;
	sim_space_put(&mappings, address, bytes, physical);
	return CUDA_SUCCESS;
}

CUresult sim_virtual_unmap(CUdeviceptr address, size_t bytes)
{
	for (uint64_t at = address; at < address + bytes;) {
		const struct sim_range *mapping = sim_space_find(&mappings, at);
		if (!mapping || mapping->start != at)
			return CUDA_ERROR_INVALID_VALUE;
		struct physical *physical = mapping->owner;
		sim_space_remove(&mappings, at);
		at += physical->bytes;
		physical->mappings--;
		destroy_if_unused(physical);
	}
	return CUDA_SUCCESS;
}
