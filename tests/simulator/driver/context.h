/* Devices and contexts. Here and in the other headers, a function that returns a CUresult does the
 * work of the entry points that name it in entries.def, and runs under the driver's one lock. */
#pragma once

#include <cuda.h>

#include "driver/kernel.h"

enum { SIM_PROCESSORS = 132, SIM_PROCESSOR_THREADS = 2048, SIM_BLOCK_THREADS = 1024 };

struct CUctx_st {
	unsigned long long id; /* a new one after each reset */
	CUdevice device;
	unsigned gpu;
	bool is_active;
	unsigned references;
	struct sim_object *objects; /* kept until the context goes */
	struct sim_object *local_memory;
	size_t stack_bytes;
	size_t heap_bytes;
	bool has_heap;
	unsigned streams;
	unsigned stream_room;
};

CUresult sim_init(void);
bool sim_is_initialized(void);
bool sim_is_device(CUdevice device);
unsigned sim_device_gpu(CUdevice device);

CUresult sim_device_count(int *count);
CUresult sim_device_get(CUdevice *device, int ordinal);
CUresult sim_device_uuid(CUuuid *uuid, CUdevice device);
CUresult sim_device_name(char *name, int room, CUdevice device);
CUresult sim_device_bytes(size_t *bytes, CUdevice device);
CUresult sim_device_attribute(int *value, CUdevice_attribute which, CUdevice device);
CUresult sim_memory_info(size_t *free_bytes, size_t *total_bytes);

/* NULL unless the thread has one that is still there. */
CUcontext sim_context(void);

/* Memory that the context keeps for itself. */
bool sim_context_grow(CUcontext context, uint64_t bytes);

/* Replaces local memory by enough for every resident thread to have a stack of this size. */
bool sim_context_set_stack(CUcontext context, size_t stack_bytes);

CUresult sim_context_create(CUcontext *context, CUdevice device);
CUresult sim_context_destroy(CUcontext context);
CUresult sim_context_get(CUcontext *context);
CUresult sim_context_set(CUcontext context);
CUresult sim_context_push(CUcontext context);
CUresult sim_context_pop(CUcontext *context);
CUresult sim_context_device(CUdevice *device);
CUresult sim_context_id(CUcontext context, unsigned long long *id);
CUresult sim_context_set_limit(CUlimit limit, size_t value);

CUresult sim_primary_retain(CUcontext *context, CUdevice device);
CUresult sim_primary_release(CUdevice device);
CUresult sim_primary_reset(CUdevice device);
CUresult sim_primary_state(CUdevice device, unsigned *flags, int *active);

/* A green context points at the primary one that it is a share of. */
CUresult sim_green_create(CUcontext **green, CUdevice device);
CUresult sim_green_destroy(CUcontext *green);
CUresult sim_green_context(CUcontext *context, CUcontext *green);
