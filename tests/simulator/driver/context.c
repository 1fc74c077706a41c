#include "driver/context.h"

#include "driver/code.h"
#include "driver/handle.h"
#include "driver/memory.h"
#include "driver/space.h"

/* With an H100's threads, the default stack gives 414 MiB of local memory. */
enum { RESIDENT_THREADS = SIM_PROCESSORS * SIM_PROCESSOR_THREADS };
enum { THREAD_OVERHEAD_BYTES = 576, DEFAULT_STACK_BYTES = 1024 };
enum { DEFAULT_HEAP_MIB = 8, GREEN_PAGES = 3, MAX_PUSHED = 32 };

/* What a context allocates ahead of its local memory, in order. */
static const unsigned char context_mib[] = { 6, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 70, 2 };

static CUcontext primaries[SIM_MAX_GPUS];
static unsigned long long last_id;
static _Thread_local CUcontext pushed[MAX_PUSHED];
static _Thread_local size_t depth;

CUcontext sim_context(void)
{
	CUcontext context = depth ? pushed[depth - 1] : NULL;
	return sim_handle_is(SIM_CONTEXT, context) && context && context->is_active ? context
										    : NULL;
}

bool sim_context_grow(CUcontext context, uint64_t bytes)
{
	struct sim_object *object = sim_object_create(context->gpu, bytes);
	if (object) {
		object->next = context->objects;
		context->objects = object;
	}
	return object != NULL;
}

/* This frame and its caller's are on the stack of every resize, and of nothing else. */
static void replace_local_memory(CUcontext context, uint64_t bytes)
{
	sim_object_destroy(context->local_memory);
	context->local_memory = sim_object_create(context->gpu, bytes);
}

bool sim_context_set_stack(CUcontext context, size_t stack_bytes)
{
	uint64_t held = context->local_memory ? context->local_memory->bytes : 0;
	uint64_t bytes = sim_round_up((stack_bytes + THREAD_OVERHEAD_BYTES) * RESIDENT_THREADS,
				      SIM_PAGE_BYTES);
	if (bytes > held + sim_kernel_free_bytes(context->gpu))
		return false;
	if (bytes != held)
		replace_local_memory(context, bytes);
	context->stack_bytes = stack_bytes;
	return true;
}

static void deactivate(CUcontext context)
{
	sim_memory_sweep(context);
	sim_array_sweep(context);
	sim_code_sweep(context);
	sim_object_destroy(context->local_memory);
	context->local_memory = NULL;
	while (context->objects) {
		struct sim_object *object = context->objects;
		context->objects = object->next;
		sim_object_destroy(object);
	}
	context->is_active = false;
}

static bool activate(CUcontext context, CUdevice device)
{
	*context = (struct CUctx_st){
		.id = ++last_id,
		.device = device,
		.gpu = sim_device_gpu(device),
		.is_active = true,
		.references = context->references,
		.heap_bytes = DEFAULT_HEAP_MIB * SIM_MIB,
	};
	bool fits = true;
	for (size_t i = 0; fits && i < SIM_LENGTH(context_mib); i++)
		fits = sim_context_grow(context, context_mib[i] * SIM_MIB);
	if (fits && sim_context_set_stack(context, DEFAULT_STACK_BYTES) &&
	    sim_code_load_eagerly(context))
		return true;
	deactivate(context);
	return false;
}

CUresult sim_context_create(CUcontext *context, CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	CUcontext created = sim_handle_create(SIM_CONTEXT, sizeof(*created));
	if (!activate(created, device)) {
		sim_handle_destroy(SIM_CONTEXT, created);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*context = created;
	return sim_context_push(created);
}

CUresult sim_context_destroy(CUcontext context)
{
	if (!sim_handle_is(SIM_CONTEXT, context) || context == primaries[context->device])
		return CUDA_ERROR_INVALID_CONTEXT;
	if (sim_context() == context)
		depth--;
	deactivate(context);
	sim_handle_destroy(SIM_CONTEXT, context);
	return CUDA_SUCCESS;
}

CUresult sim_context_get(CUcontext *context)
{
	*context = depth ? pushed[depth - 1] : NULL;
	return CUDA_SUCCESS;
}

CUresult sim_context_set(CUcontext context)
{
	if (context && !sim_handle_is(SIM_CONTEXT, context))
		return CUDA_ERROR_INVALID_CONTEXT;
	if (depth)
		depth--;
	return context ? sim_context_push(context) : CUDA_SUCCESS;
}

CUresult sim_context_push(CUcontext context)
{
	if (!sim_handle_is(SIM_CONTEXT, context) || depth == MAX_PUSHED)
		return CUDA_ERROR_INVALID_CONTEXT;
	pushed[depth++] = context;
	return CUDA_SUCCESS;
}

CUresult sim_context_pop(CUcontext *context)
{
	if (!depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	depth--;
	if (context)
		*context = pushed[depth];
	return CUDA_SUCCESS;
}

CUresult sim_context_device(CUdevice *device)
{
	*device = sim_context()->device;
	return CUDA_SUCCESS;
}

CUresult sim_context_id(CUcontext context, unsigned long long *id)
{
	if (!context && !(context = sim_context()))
		return CUDA_ERROR_INVALID_CONTEXT;
	if (!sim_handle_is(SIM_CONTEXT, context) || !context->is_active)
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;
	*id = context->id;
	return CUDA_SUCCESS;
}

CUresult sim_context_set_limit(CUlimit limit, size_t value)
{
	CUcontext context = sim_context();
	if (limit == CU_LIMIT_STACK_SIZE)
		return sim_context_set_stack(context, value) ? CUDA_SUCCESS
							     : CUDA_ERROR_OUT_OF_MEMORY;
	if (limit != CU_LIMIT_MALLOC_HEAP_SIZE)
		return CUDA_ERROR_UNSUPPORTED_LIMIT;
	if (context->has_heap)
		return CUDA_ERROR_INVALID_VALUE;
	context->heap_bytes = value;
	return CUDA_SUCCESS;
}

CUresult sim_primary_retain(CUcontext *context, CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!primaries[device])
		primaries[device] = sim_handle_create(SIM_CONTEXT, sizeof(struct CUctx_st));
	if (!primaries[device]->is_active && !activate(primaries[device], device))
		return CUDA_ERROR_OUT_OF_MEMORY;
	primaries[device]->references++;
	*context = primaries[device];
	return CUDA_SUCCESS;
}

CUresult sim_primary_release(CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!primaries[device] || !primaries[device]->references)
		return CUDA_ERROR_INVALID_CONTEXT;
	return --primaries[device]->references ? CUDA_SUCCESS : sim_primary_reset(device);
}

CUresult sim_primary_reset(CUdevice device)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (primaries[device])
		deactivate(primaries[device]);
	return CUDA_SUCCESS;
}

CUresult sim_primary_state(CUdevice device, unsigned *flags, int *active)
{
	if (!sim_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	*flags = 0;
	*active = primaries[device] && primaries[device]->is_active;
	return CUDA_SUCCESS;
}

CUresult sim_green_create(CUcontext **green, CUdevice device)
{
	CUcontext primary;
	CUresult result = sim_primary_retain(&primary, device);
	if (result != CUDA_SUCCESS)
		return result;
	for (int page = 0; page < GREEN_PAGES; page++) {
		if (!sim_context_grow(primary, SIM_PAGE_BYTES)) {
			sim_primary_release(device);
			return CUDA_ERROR_OUT_OF_MEMORY;
		}
	}
	*green = sim_handle_create(SIM_GREEN_CONTEXT, sizeof(void *));
	**green = primary;
	return CUDA_SUCCESS;
}

CUresult sim_green_destroy(CUcontext *green)
{
	if (!sim_handle_is(SIM_GREEN_CONTEXT, green))
		return CUDA_ERROR_INVALID_CONTEXT;
	CUdevice device = (*green)->device;
	sim_handle_destroy(SIM_GREEN_CONTEXT, green);
	return sim_primary_release(device);
}

CUresult sim_green_context(CUcontext *context, CUcontext *green)
{
	if (!sim_handle_is(SIM_GREEN_CONTEXT, green))
		return CUDA_ERROR_INVALID_CONTEXT;
	*context = *green;
	return CUDA_SUCCESS;
}
