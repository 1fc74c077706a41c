#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_cuda_jl = {
	.pool = "CUDA.jl",
	.releases = { { .call = "CUDA.reclaim()",
			.remark = "JULIA_CUDA_SOFT_MEMORY_LIMIT caps what the pool keeps." } },
};
