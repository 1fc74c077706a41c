/* ggml and llama.cpp. Each of their buffers is one driver call, and its stack says what it is for,
 * so they need no adapter. That also serves programs that link them statically. */
#include "analysis/frameworks/framework.h"

static const struct gmt_workspace compute_buffer = {
	"ggml's compute buffer", .setting = "its graph (--ubatch-size in llama.cpp)"
};
static const struct gmt_workspace scratch_pool = { "ggml's scratch pool",
						   "the largest operation so far",
						   .is_high_water_mark = true };

#define LOADS_MODEL "llama_model_load"
#define MAKES_CACHE "llama_kv_cache"
#define MAKES_STATE "llama_memory_recurrent"

static const struct gmt_phase_rule phases[] = {
	{ NULL, "ggml_cuda_pool_", GMT_PHASE_WORKSPACE, &scratch_pool },
	{ NULL, "ggml_gallocr_", GMT_PHASE_WORKSPACE, &compute_buffer },
	/* In a stripped library, that is the first frame with a name. */
	{ NULL, "ggml_backend_sched_reserve", GMT_PHASE_WORKSPACE, &compute_buffer },
	{ NULL, "ggml_backend_sched_alloc_graph", GMT_PHASE_WORKSPACE, &compute_buffer },
	{ NULL, LOADS_MODEL, GMT_PHASE_BUILD, NULL },
	{ NULL, "llama_adapter_lora_init", GMT_PHASE_BUILD, NULL },
	{ NULL, MAKES_CACHE, GMT_PHASE_KV_CACHE, NULL },
	{ NULL, MAKES_STATE, GMT_PHASE_KV_CACHE, NULL },
	{ 0 },
};

static const struct gmt_size_setting size_settings[] = {
	{ "smaller-batch", "--ubatch-size (n_ubatch)", { "llama_context::graph_reserve" } },
	{ "smaller-batch", "--ctx-size (n_ctx)", { MAKES_CACHE } },
	{ "smaller-model",
	  "the layers on the GPU (--n-gpu-layers; the host takes the rest)",
	  { LOADS_MODEL, MAKES_CACHE, MAKES_STATE } },
	{ 0 },
};

const struct gmt_framework gmt_framework_ggml = {
	.python_folder = "/llama_cpp/",
	.native_files = (const char *const[]){ "libggml", "libllama", "libmtmd", NULL },
	.native_functions = (const char *const[]){ "ggml_", NULL },
	.phases = phases,
	.size_settings = size_settings,
};
