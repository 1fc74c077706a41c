#include "analysis/frameworks/framework.h"

#define REUSES "Until then, only PyTorch can reuse it."

static const struct gmt_workspace cublas = { "cuBLAS workspace",
					     .setting = "CUBLAS_WORKSPACE_CONFIG" };
static const struct gmt_workspace cudnn_search = { "cuDNN's search for algorithms",
						   .setting = "torch.backends.cudnn.benchmark" };
static const struct gmt_workspace cudnn = { "cuDNN workspace",
					    .setting = "torch.backends.cudnn.enabled" };
static const struct gmt_workspace autocast = { "autocast's copies of the weights",
					       .setting = "torch.autocast" };

#define NATIVE(function, phase) \
	{ \
		NULL, function, GMT_PHASE_##phase, NULL \
	}
#define SCRIPT(file, function, phase) \
	{ \
		file, function, GMT_PHASE_##phase, NULL \
	}
#define WORKSPACE(function, which) \
	{ \
		NULL, function, GMT_PHASE_WORKSPACE, &(which) \
	}

static const struct gmt_phase_rule phases[] = {
	WORKSPACE("getCurrentCUDABlasHandle", cublas),
	WORKSPACE("getCUDABlasLtWorkspace", cublas),
	WORKSPACE("cuda::getNewWorkspace", cublas),
	WORKSPACE("setWorkspaceForHandle", cublas),
	WORKSPACE("generate_and_filter_plans", cudnn_search),
	WORKSPACE("run_conv_plan", cudnn),
	{ NULL, "autocast::cached_cast", GMT_PHASE_CAST, &autocast },

	NATIVE("autograd::Engine::", BACKWARD),
	NATIVE("Reducer::initialize_bucket", BUCKETS),
	NATIVE("c10d::broadcast_coalesced", TEMPORARY),
	/* libtorch without Python. A module's class is named ...Impl. */
	NATIVE("torch::optim::", OPTIMIZER),
	NATIVE("torch::nn::Module::to", BUILD),
	NATIVE("Impl::reset()", BUILD),
	NATIVE("Impl::forward(", FORWARD),
	NATIVE("torch::jit::Module::forward", FORWARD),
	NATIVE("torch::jit::Method::operator()", FORWARD),

	SCRIPT("/torch/autograd/graph.py", "_engine_run_backward", BACKWARD),
	SCRIPT("/torch/nn/modules/module.py", "_call_impl", FORWARD),
	SCRIPT("/torch/nn/modules/module.py", "_apply", BUILD),
	SCRIPT("/torch/nn/modules/", "__init__", BUILD),
	SCRIPT("/torch/nn/parameter.py", NULL, BUILD),
	SCRIPT("/_aot_autograd/runtime_wrappers.py", "forward", TRAINING_FORWARD),
	SCRIPT("/torch/_inductor/compile_fx.py", "_compile_fx_inner", TEMPORARY),
	SCRIPT("/torch/_inductor/runtime/benchmarking.py", NULL, TEMPORARY),
	SCRIPT("/torch/optim/", "_init_group", STATE),
	SCRIPT("/torch/optim/optimizer.py", "load_state_dict", STATE),
	SCRIPT("/torch/optim/adagrad.py", "__init__", STATE),
	SCRIPT("/torch/optim/optimizer.py", "wrapper", OPTIMIZER),
	SCRIPT("/torch/nn/utils/clip_grad.py", NULL, TEMPORARY),
	SCRIPT("", "closure", CLOSURE),

	SCRIPT("/torch/nn/parallel/distributed.py", "_ddp_init_helper", BUCKETS),
	SCRIPT("/fsdp/_flat_param.py", "prepare_gradient_for_backward", BACKWARD),
	SCRIPT("/fsdp/_flat_param.py", NULL, BUILD),
	SCRIPT("/fsdp/_init_utils.py", NULL, BUILD),
	SCRIPT("/_fsdp_collectives.py", "foreach_all_gather", TEMPORARY),
	SCRIPT("/_fsdp_init.py", NULL, BUILD),
	SCRIPT("/_fsdp_param.py", "_init_sharded_param", BUILD),
	SCRIPT("/_fsdp_param.py", "init_all_gather_outputs", BUILD),
	SCRIPT("/_fsdp_param.py", "alloc_storage", BUILD),

	SCRIPT("/transformers/cache_utils.py", NULL, KV_CACHE),
	SCRIPT("/transformers/core_model_loading.py", NULL, BUILD),
	SCRIPT("/transformers/modeling_utils.py", "caching_allocator_warmup", TEMPORARY),
	SCRIPT("/transformers/modeling_utils.py", "from_pretrained", BUILD),
	SCRIPT("/transformers/trainer_pt_utils.py", "nested_concat", GATHER),
	SCRIPT("/accelerate/utils/modeling.py", "set_module_tensor_to_device", BUILD),
	SCRIPT("/peft/tuners/", "inject_adapter", BUILD),
	SCRIPT("/peft/tuners/", "cast_adapter_dtype", BUILD),

	SCRIPT("<package torch>", "(forward pass)", FORWARD),
	SCRIPT("<package torch>", "(making a module)", BUILD),
	SCRIPT("<package torch>", "(moving a module)", BUILD),
	SCRIPT("<package torch>", "(optimizer state)", STATE),
	SCRIPT("<package torch>", "(optimizer step)", TEMPORARY),
	{ 0 },
};

static const struct gmt_dialect dialects[] = {
	{ "/transformers/trainer.py", "evaluation_loop",
	  .batch_setting = "per_device_eval_batch_size",
	  .move_results =
		  "eval_accumulation_steps=1, which moves each batch's predictions to the CPU," },
	{ "/transformers/trainer.py", .batch_setting = "per_device_train_batch_size",
	  .accumulation_setting = "gradient_accumulation_steps",
	  .checkpointing = "gradient_checkpointing=True" },
	{ "lightning/", .batch_setting = "the DataLoader's batch_size",
	  .accumulation_setting = "accumulate_grad_batches" },
	{ "<package torch>", .no_grad = "with_no_grad()", .host_array = "as.array()",
	  .is_whole = true },
	{ .model_base = "transformers", .checkpointing = "model.gradient_checkpointing_enable()" },
	{ .checkpointing = "calling each layer through torch.utils.checkpoint.checkpoint()",
	  .no_grad = "torch.no_grad()",
	  .half_precision = "model.to(torch.bfloat16), before it moves to the GPU,",
	  .plain_optimizer = "foreach=False in the optimizer" },
};

const struct gmt_framework gmt_framework_torch = {
	.native_folders = (const char *const[]){ "/libtorch/", NULL },
	.native_files = (const char *const[]){ "libc10", "libtorch", "liblantern", NULL },
	.phases = phases,
	.dialects = dialects,
	.pinned_maker = "CachingHostAllocator",
	.pinned_remark = "PyTorch rounds each up to a power of two, and keeps freed ones until "
			 "torch._C._host_emptyCache()",
	.limit_setting = "torch.cuda.set_per_process_memory_fraction",
	.checkpointing_file = "/torch/utils/checkpoint.py",
	.pool = "torch",
	.python_folder = "/torch/",
	.has_tensors = true,
	.loader_file = "/torch/serialization.py",
	.loader_fix = "delete it after its last use, or load it with map_location=\"cpu\"",
	.host_array = ".cpu()",
	.host_number = ".item()",
	.releases = {
		{ "torch.cuda.empty_cache()", REUSES, .language = &gmt_language_python },
		{ "c10::cuda::CUDACachingAllocator::emptyCache()", REUSES, .language = &gmt_language_native },
		{ "cuda_empty_cache()", "Until then, only torch can reuse it.", .language = &gmt_language_r },
	},
	.defragment_setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
};
