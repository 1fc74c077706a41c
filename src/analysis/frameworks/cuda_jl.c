#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_cuda_jl = {
	.pool = "CUDA.jl",
	.limit_setting = "JULIA_CUDA_HARD_MEMORY_LIMIT",
};
