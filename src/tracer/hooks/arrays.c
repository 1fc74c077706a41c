#include "tracer/hooks/handlers.h"

/* Block-compressed and video formats count as one byte, which errs low. What an array takes beyond
 * our figure shows as the driver's rounding. */
static uint64_t channel_bytes(unsigned format)
{
	switch (format) {
	case CU_AD_FORMAT_UNSIGNED_INT32:
	case CU_AD_FORMAT_SIGNED_INT32:
	case CU_AD_FORMAT_FLOAT:
		return 4;
	case CU_AD_FORMAT_UNSIGNED_INT16:
	case CU_AD_FORMAT_SIGNED_INT16:
	case CU_AD_FORMAT_HALF:
		return 2;
	default:
		return 1;
	}
}

uint64_t gmt_array_bytes(uint64_t width, uint64_t height, uint64_t depth, unsigned format,
			 unsigned channels, unsigned levels)
{
	uint64_t elements = 0;
	for (unsigned level = 0; level < gmt_min(gmt_max(levels, 1), 64); level++) {
		elements += gmt_max(width >> level, 1) * gmt_max(height >> level, 1) *
			    gmt_max(depth >> level, 1);
		if ((width | height | depth) >> level <= 1)
			break;
	}
	return elements * channel_bytes(format) * (format <= CU_AD_FORMAT_FLOAT ? channels : 1);
}

uint64_t gmt_array_3d_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
	/* These have no memory of their own until virtual memory is mapped into them. */
	if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
		return 0;
	bool layered = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
	return gmt_array_bytes(shape->Width, shape->Height, layered ? 0 : shape->Depth,
			       shape->Format, shape->NumChannels, levels) *
	       (layered ? gmt_max(shape->Depth, 1) : 1);
}

void gmt_after_array(struct gmt_call *call, const void *array, uint64_t bytes)
{
	gmt_call_record(call,
			(struct gmt_allocation){
				.space = GMT_SPACE_HANDLE,
				.key = (uintptr_t)array,
				.kind = GMT_KIND_BUFFER,
				.block = { .bytes = bytes, .context = gmt_context_current(call) },
			});
}
