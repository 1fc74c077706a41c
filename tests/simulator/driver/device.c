/* Start-up, and the GPUs that CUDA_VISIBLE_DEVICES leaves in view. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/context.h"

static bool is_initialized;
static bool was_forked;
static unsigned gpus[SIM_MAX_GPUS];
static int device_count;

/* CUDA does not survive a fork. */
static void forget_in_child(void)
{
	is_initialized = false;
	was_forked = true;
}

static void choose_gpus(void)
{
	const char *text = getenv("CUDA_VISIBLE_DEVICES");
	if (!text)
		text = "0,1,2,3,4,5,6,7";
	while (device_count < SIM_MAX_GPUS) {
		char *end;
		unsigned long index = strtoul(text, &end, 10);
		if (end == text || index >= sim_machine_gpu_count())
			return;
		gpus[device_count++] = (unsigned)index;
		text = end + (*end == ',');
	}
}

CUresult sim_init(void)
{
	if (was_forked)
		return CUDA_ERROR_NOT_INITIALIZED;
	if (is_initialized)
		return CUDA_SUCCESS;
	choose_gpus();
	if (!device_count)
		return CUDA_ERROR_NO_DEVICE;
	sim_kernel_open();
	pthread_atfork(NULL, NULL, forget_in_child);
	is_initialized = true;
	return CUDA_SUCCESS;
}

bool sim_is_initialized(void)
{
	return is_initialized;
}

bool sim_is_device(CUdevice device)
{
	return device >= 0 && device < device_count;
}

unsigned sim_device_gpu(CUdevice device)
{
	return gpus[device];
}

CUresult sim_device_count(int *count)
{
	*count = device_count;
	return CUDA_SUCCESS;
}

CUresult sim_device_get(CUdevice *device, int ordinal)
{
	if (!sim_is_device(ordinal))
		return CUDA_ERROR_INVALID_DEVICE;
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult sim_device_uuid(CUuuid *uuid, CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	sim_machine_uuid(gpus[device], (unsigned char *)uuid->bytes);
	return CUDA_SUCCESS;
}

CUresult sim_device_name(char *name, int room, CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	snprintf(name, (size_t)room, "%s", SIM_GPU_NAME);
	return CUDA_SUCCESS;
}

CUresult sim_device_bytes(size_t *bytes, CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	*bytes = sim_machine_capacity_bytes();
	return CUDA_SUCCESS;
}

CUresult sim_device_attribute(int *value, CUdevice_attribute which, CUdevice device)
{
	static const struct {
		CUdevice_attribute which;
		int value;
	} attributes[] = {
		{ CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, SIM_BLOCK_THREADS },
		{ CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, SIM_BLOCK_THREADS },
		{ CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, SIM_BLOCK_THREADS },
		{ CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64 },
		{ CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX },
		{ CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, UINT16_MAX },
		{ CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, UINT16_MAX },
		{ CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10 },
		{ CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32 },
		{ CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, SIM_PROCESSORS },
		{ CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, SIM_PROCESSOR_THREADS },
		{ CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9 },
		{ CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0 },
		{ CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT },
		{ CU_DEVICE_ATTRIBUTE_INTEGRATED, 0 },
		{ CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1 },
		{ CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1 },
		{ CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1 },
		{ CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0 },
		{ CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1 },
		{ CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1 },
		{ CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1 },
	};
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	for (size_t i = 0; i < SIM_LENGTH(attributes); i++) {
		if (attributes[i].which == which) {
			*value = attributes[i].value;
			return CUDA_SUCCESS;
		}
	}
	return CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_memory_info(size_t *free_bytes, size_t *total_bytes)
{
	if (free_bytes)
		*free_bytes = sim_kernel_free_bytes(sim_context()->gpu);
	if (total_bytes)
		*total_bytes = sim_machine_capacity_bytes();
	return CUDA_SUCCESS;
}
