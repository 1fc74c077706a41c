#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_cuda_jl = {
	.pool = "CUDA.jl",
	.limit_setting = "JULIA_CUDA_HARD_MEMORY_LIMIT",
	.collects_at_limit = true,
	.releases = { { .call = "CUDA.reclaim()",
			.remark =
				"JULIA_CUDA_SOFT_MEMORY_LIMIT caps what the pool keeps once the GPU "
				"has been waited for." } },
};
