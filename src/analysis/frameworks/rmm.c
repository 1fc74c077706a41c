#include "analysis/frameworks/framework.h"

/* No call gives a pool's memory back, and how to copy to the host depends on the library on top. */
const struct gmt_framework gmt_framework_rmm = {
	.pool = "rmm",
	.python_folder = "/rmm/",
	.python_libraries =
		(const char *const[]){ "/cudf/", "/pylibcudf/", "/cuml/", "/pylibraft/", NULL },
	.native_folders = (const char *const[]){ "/include/rmm/", "/include/cudf/",
						 "/include/rapids/", NULL },
	.native_files = (const char *const[]){ "librmm", "libcudf", "libcuml", "libraft", NULL },
	.native_functions = (const char *const[]){ "rmm::", "cudf::", NULL },
	.limit_setting = "RMM's maximum_pool_size, arena_size or allocation_limit",
};
