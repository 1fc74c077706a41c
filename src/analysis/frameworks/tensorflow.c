#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_tensorflow = {
	.pool = "tensorflow",
	.host_array = ".numpy()",
};
