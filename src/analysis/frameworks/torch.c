#include "analysis/frameworks/framework.h"

#define REUSES "Until then, only PyTorch can reuse it."

const struct gmt_framework gmt_framework_torch = {
	.pool = "torch",
	.python_folder = "/torch/",
	.has_tensors = true,
	.host_copy = ".item() or .cpu() of it",
	.workspace_makers = (const char *const[]){ "getCurrentCUDABlasHandle", "getCUDABlasLtWorkspace", "cuda::getNewWorkspace", "setWorkspaceForHandle", NULL },
	.loader_file = "/torch/serialization.py",
	.loader_fix = "delete it after its last use, or load it with map_location=\"cpu\"",
	.releases = {
		{ "torch.cuda.empty_cache()", REUSES, .language = &gmt_language_python },
		{ "c10::cuda::CUDACachingAllocator::emptyCache()", REUSES, .language = &gmt_language_native },
		{ "cuda_empty_cache()", "rm() and gc() give tensors back to torch, which keeps their memory for reuse.", .language = &gmt_language_r },
	},
	.defragment_setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
};
