#include "analysis/frameworks/framework.h"

const struct gmt_framework gmt_framework_jax = {
	.pool = "jax",
	.python_folder = "/jax",
	.host_copy = "float() or jax.device_get() of it",
	.reserve_tip =
		"JAX takes its pool up front. XLA_PYTHON_CLIENT_PREALLOCATE=false makes it grow "
		"as needed, and XLA_PYTHON_CLIENT_MEM_FRACTION sets its share.",
};
