#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_cupy = {
	.pool = "cupy",
	.python_folder = "/cupy",
	.host_array = ".get()",
	.limit_setting = "the pool's set_limit() or CUPY_GPU_MEMORY_LIMIT",
	.releases = { { .call = "cupy.get_default_memory_pool().free_all_blocks()",
			.remark = "Until then, only CuPy can reuse it.",
			.is_for_cache = true } },
};
