/* CUDA.jl takes each array from a stream-ordered pool. From version 6 that code is in CUDACore. */
#include "tracer/core/adapter.h"

static enum gmt_frame_sign read_frame(const char *file, const char *function)
{
	if (!gmt_ends_with(file, ".jl") || !gmt_contains(file, "/CUDA"))
		return GMT_FRAME_PLAIN;
	if (gmt_starts_with(function, "retry_reclaim"))
		return GMT_FRAME_RETRY_LOOP;
	if (gmt_same_text(function, "drain_retired"))
		return GMT_FRAME_COLLECTS;
	return gmt_same_text(function, "pool_alloc") || gmt_same_text(function, "_alloc")
		       ? GMT_FRAME_MAKES_ARRAY
		       : GMT_FRAME_PLAIN;
}

GMT_ADAPTER(adapter) = {
	.name = "CUDA.jl",
	.kind = GMT_POOL_STREAM_ORDERED,
	.read_frame = read_frame,
};
