/* Arrays. Each has pages of its own, however small it is. */
#include "driver/handle.h"
#include "driver/memory.h"

struct array {
	CUcontext context;
	struct sim_object *object;
};

static uint64_t extent(uint64_t size, unsigned level)
{
	return size >> level ? size >> level : 1;
}

static uint64_t channel_bytes(CUarray_format format)
{
	if (format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8)
		return 1;
	if (format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 ||
	    format == CU_AD_FORMAT_HALF)
		return 2;
	return 4;
}

CUresult sim_array_create(void **array, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels)
{
	enum { MAX_LEVELS = 32 };
	if (!shape.Width || !shape.NumChannels || !levels || levels > MAX_LEVELS)
		return CUDA_ERROR_INVALID_VALUE;
	uint64_t elements = 0;
	for (unsigned level = 0; level < levels; level++)
		elements += extent(shape.Width, level) * extent(shape.Height, level) *
			    extent(shape.Depth, level);
	struct sim_object *object = sim_object_create(
		sim_context()->gpu, elements * shape.NumChannels * channel_bytes(shape.Format));
	if (!object)
		return CUDA_ERROR_OUT_OF_MEMORY;
	struct array *created = sim_handle_create(SIM_ARRAY, sizeof(*created));
	*created = (struct array){ sim_context(), object };
	*array = created;
	return CUDA_SUCCESS;
}

CUresult sim_array_destroy(void *array)
{
	if (!sim_handle_is(SIM_ARRAY, array))
		return CUDA_ERROR_INVALID_HANDLE;
	sim_object_destroy(((struct array *)array)->object);
	sim_handle_destroy(SIM_ARRAY, array);
	return CUDA_SUCCESS;
}

void sim_array_sweep(CUcontext context)
{
	for (size_t i = sim_handle_count(SIM_ARRAY); i-- > 0;) {
		struct array *array = sim_handle_at(SIM_ARRAY, i);
		if (array->context == context)
			sim_array_destroy(array);
	}
}
