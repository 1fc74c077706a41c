#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_tensorflow = {
	.pool = "tensorflow",
	.host_array = ".numpy()",
	.reserve_tip = "TensorFlow takes its pool up front, unless TF_FORCE_GPU_ALLOW_GROWTH=true "
		       "makes it grow as needed.",
};
