/* Words the steps of a walk over Julia's objects as a user would type them: Main.cache[:mask]. */
#pragma once

#include "tracer/lang/walk.h"

/* An edge is an offset in bytes into an object's fields or items, or this. */
#define GMT_JULIA_LOCAL UINT64_MAX

/* A step's type. */
enum gmt_julia_kind {
	GMT_JULIA_UNSET,
	GMT_JULIA_STRUCT,
	GMT_JULIA_BARREN, /* holds nothing of a program's, or does not keep it alive */
	GMT_JULIA_ITEMS,
	GMT_JULIA_MODULE,
	GMT_JULIA_BINDING,
	GMT_JULIA_PARTITION, /* from 1.12, a constant's value */
	GMT_JULIA_TASK,
	GMT_JULIA_TYPE,
	GMT_JULIA_METHOD,
	GMT_JULIA_SHARE, /* GPUArrays' DataRef, which goes on pointing at memory that it has freed
			  */
	GMT_JULIA_OWNER, /* CUDA.jl's Managed, one for each allocation */
	GMT_JULIA_QUEUE, /* of what CUDA.jl's finalizers have retired */
};

void gmt_julia_describe(struct gmt_walk *walk, const struct gmt_wanted *wanted,
			struct gmt_array *array);
