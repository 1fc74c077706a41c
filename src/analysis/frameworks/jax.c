#include "analysis/frameworks/framework.h"

static const struct gmt_phase_rule phases[] = {
	{ NULL, "(XLA's temporaries)", GMT_PHASE_TEMPORARY, NULL },
	{ "/optax/", "init", GMT_PHASE_STATE, NULL },
	{ "/optax/", "init_fn", GMT_PHASE_STATE, NULL },
	{ "/optax/", "tree_update_moment", GMT_PHASE_STATE, NULL },
	{ "/optax/", "tree_update_moment_per_elem_norm", GMT_PHASE_STATE, NULL },
	{ "/optax/", "apply_updates", GMT_PHASE_BUILD, NULL },
	{ "/flax/core/scope.py", "param", GMT_PHASE_BUILD, NULL },
	{ "/flax/nnx/nn/", "__init__", GMT_PHASE_BUILD, NULL },
	{ 0 },
};

const struct gmt_framework gmt_framework_jax = {
	.phases = phases,
	.returns_new_state = true,
	.host_array = "jax.device_get()",
	.on_demand_setting = "XLA_PYTHON_CLIENT_PREALLOCATE=false",
	.limit_setting = "XLA_PYTHON_CLIENT_MEM_FRACTION",
	.pool = "jax",
	.python_folder = "/jax",
};
