#include "tracer/stacks/classify.h"

#include <stdio.h>

#include "analysis/common/blame.h"
#include "tracer/core/intern.h"
#include "tracer/pools/record.h"

/* Python calls that allocate many times in one go. NULL matches anything. */
static const struct piece {
	const char *path;
	const char *function;
	bool builds;
} pieces[] = {
	{ NULL, "__init__", true },
	{ NULL, "from_pretrained", true },
	{ NULL, "load_state_dict", true },
	{ "/copy.py", "deepcopy", true },
	{ "/flax/", "init", true },
	{ "/safetensors/", NULL, true },
	{ "/torch/serialization.py", NULL, true },
	{ "/torch/nn/modules/module.py", "_apply", true },
	{ "/torch/nn/modules/module.py", "_call_impl", false },
	{ "/torch/autograd/", "backward", false },
	{ "/torch/autograd/", "grad", false },
	{ "/torch/optim/", NULL, false },
};

static enum gmt_role role_of(const struct gmt_loaded *module)
{
	return module ? module->role : GMT_ROLE_OTHER;
}

static const char *name_library(const struct gmt_loaded *module, uintptr_t pc)
{
	char label[200];
	const char *call = gmt_modules_symbol(module, pc - 1);
	if (!call || gmt_starts_with(call, "_Z"))
		return module->library;
	snprintf(label, sizeof(label), "%s (%s)", module->library, call);
	return gmt_memo_text(label);
}

void gmt_classify_native(struct gmt_origin *origin, const uintptr_t *pcs,
			 struct gmt_loaded *const *modules, size_t depth)
{
	/* The outermost frame of each, among those between us and the first of the program's. */
	size_t driver = depth;
	size_t library = depth;
	size_t i = 0;
	for (; i < depth && role_of(modules[i]) != GMT_ROLE_OTHER &&
	       role_of(modules[i]) != GMT_ROLE_INTERPRETER;
	     i++) {
		if (modules[i]->role == GMT_ROLE_DRIVER)
			driver = i;
		if (modules[i]->role == GMT_ROLE_LIBRARY)
			library = i;
	}
	if (!origin->entry && driver < depth) {
		const char *name = gmt_modules_symbol(modules[driver], pcs[driver] - 1);
		origin->entry = gmt_memo_text(name ? name : "(inside the driver)");
	}

	for (; i < depth && !origin->adapter && role_of(modules[i]) != GMT_ROLE_INTERPRETER; i++)
		if (modules[i])
			origin->adapter = gmt_adapter_for(modules[i]->path);
	/* libtorch's allocator may get its segments from a library, such as NCCL. Any other caller
	 * of a library is merely its user. */
	if (library < depth && origin->adapter != &gmt_torch_adapter) {
		origin->library = name_library(modules[library], pcs[library]);
		origin->adapter = NULL;
	}
}

static const struct piece *piece_of(const struct gmt_tree_frame *frame)
{
	for (const struct piece *piece = pieces; piece < pieces + GMT_LENGTH(pieces); piece++)
		if ((!piece->path || gmt_contains(frame->file, piece->path)) &&
		    (!piece->function || gmt_same_text(frame->function, piece->function)))
			return piece;
	return NULL;
}

/* CUDA.jl 6 keeps its memory management in CUDACore. */
static void classify_package(struct gmt_origin *origin)
{
	for (const struct gmt_node *node = origin->node; node; node = node->caller) {
		const struct gmt_tree_frame *frame = node->frame;
		if (!gmt_ends_with(frame->file, ".jl") || !gmt_contains(frame->file, "/CUDA"))
			continue;
		if (gmt_starts_with(frame->function, "retry_reclaim"))
			origin->retrier = node->caller;
		if (gmt_same_text(frame->function, "pool_alloc") ||
		    gmt_same_text(frame->function, "_alloc"))
			origin->package = "CUDA.jl";
	}
}

/* Whole programs run inside constructors too. One that runs a model is not building it, and
 * neither is an installed one that calls the user's code, as multiprocessing's and unittest's do.
 */
void gmt_classify_piece(struct gmt_origin *origin)
{
	bool calls_user = false;
	bool calls_model = false;
	classify_package(origin);
	for (const struct gmt_node *node = origin->node; node; node = node->caller) {
		if (!node->frame->file)
			continue;
		const struct piece *piece = piece_of(node->frame);
		bool is_installed = gmt_blame_is_installed(node->frame->file);
		bool is_runner = gmt_same_text(node->frame->function, "__init__") &&
				 (calls_model || (is_installed && calls_user));
		if (piece && !is_runner) {
			origin->piece = node->caller;
			origin->piece_builds = piece->builds;
			calls_model |= !piece->builds;
		}
		calls_user |= !is_installed;
	}
}
