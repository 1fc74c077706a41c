#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_numba = {
	.pool = "numba",
	.host_array = ".copy_to_host()",
	.python_folder = "/numba",
	.releases = { { .call = "cuda.current_context().memory_manager.deallocations.clear()",
			.remark =
				"NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=0 keeps Numba's queue of frees empty." } },
};
