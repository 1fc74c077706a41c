#include "tracer/stacks/classify.h"

#include <stdatomic.h>
#include <stdio.h>

#include "analysis/common/blame.h"
#include "base/upstream.h"
#include "tracer/core/adapter.h"
#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/loader/exports.h"

/* Python calls that allocate many times in one go. NULL matches anything. */
static const struct operation {
	const char *path;
	const char *function;
	bool builds;
} operations[] = {
	{ NULL, "__init__", true },
	{ NULL, "from_pretrained", true },
	{ NULL, "load_state_dict", true },
	{ "/copy.py", "deepcopy", true },
	{ "/flax/", "init", true },
	{ "/optax/", "init_fn", true },
	{ "/safetensors/", NULL, true },
	{ "/torch/serialization.py", NULL, true },
	{ "<package torch>", "(making a module)", true },
	{ "<package torch>", "(moving a module)", true },
	{ "<package torch>", "(optimizer state)", true },
	{ "<package torch>", "(optimizer step)", false },
	{ "<package torch>", "(forward pass)", false },
	{ "/torch/nn/modules/module.py", "_apply", true },
	{ "/torch/nn/modules/module.py", "_call_impl", false },
	{ "/torch/autograd/", "backward", false },
	{ "/torch/autograd/", "grad", false },
	{ "/torch/optim/", NULL, false },
};

static enum gmt_module_kind kind_of(const struct gmt_module_record *module)
{
	return module ? module->kind : GMT_MODULE_OTHER;
}

static const char *keep(const char *text)
{
	gmt_lock();
	text = gmt_intern_text(text);
	gmt_unlock();
	return text;
}

static const char *name_library(const struct gmt_module_record *module, uintptr_t pc)
{
	char label[200];
	const char *call = gmt_modules_symbol(module, pc - 1);
	if (!call || gmt_starts_with(call, "_Z"))
		return module->library;
	snprintf(label, sizeof(label), "%s (%s)", module->library, call);
	return keep(label);
}

static bool has_symbol(const struct gmt_upstream *row)
{
	for (const char *const *symbol = row->symbols; *symbol; symbol++)
		if (gmt_exports_find_in(row->library, *symbol))
			return true;
	return false;
}

/* A hook whose name has changed is never called, and would say nothing of that itself. */
static void note_missing_symbols(const struct gmt_adapter *adapter)
{
	static atomic_bool checked[GMT_LENGTH(gmt_upstreams)];
	for (size_t i = 0; i < GMT_LENGTH(gmt_upstreams); i++) {
		const struct gmt_upstream *row = &gmt_upstreams[i];
		if (gmt_same_text(row->package, adapter->name) &&
		    !atomic_exchange(&checked[i], true) && gmt_exports_has_library(row->library) &&
		    !has_symbol(row))
			gmt_note(
				"this version of %s lacks a function that is expected in %s, so %s",
				row->package, row->library, row->loss);
	}
}

/* The program's own frames begin at `first`, and the allocator's at `own`. */
static bool bypasses_pool(const struct gmt_callsite *callsite, const uintptr_t *pcs,
			  struct gmt_module_record *const *modules, size_t first, size_t own,
			  size_t depth)
{
	struct gmt_adapter_call call = { callsite->entry, pcs + own, .stack_depth = depth - own };
	if (!call.entry || !callsite->adapter->bypasses_pool)
		return false;
	while (call.depth < call.stack_depth && modules[own + call.depth] == modules[own])
		call.depth++;
	/* Another preload may be passing the allocator's call on. */
	for (size_t i = first; i < own; i++)
		call.is_indirect |= modules[i] && modules[i]->kind == GMT_MODULE_OTHER &&
				    gmt_exports_come_after_ours(modules[i]->dynamic);
	return callsite->adapter->bypasses_pool(&call);
}

void gmt_classify_native(struct gmt_callsite *callsite, const uintptr_t *pcs,
			 struct gmt_module_record *const *modules, size_t depth)
{
	/* The outermost frame of each, among those between us and the first of the program's. */
	size_t driver = depth;
	size_t library = depth;
	size_t i = 0;
	for (; i < depth && kind_of(modules[i]) != GMT_MODULE_OTHER &&
	       kind_of(modules[i]) != GMT_MODULE_INTERPRETER;
	     i++) {
		if (modules[i]->kind == GMT_MODULE_DRIVER)
			driver = i;
		if (modules[i]->kind == GMT_MODULE_LIBRARY)
			library = i;
	}
	if (!callsite->entry && driver < depth) {
		const char *name = gmt_modules_symbol(modules[driver], pcs[driver] - 1);
		callsite->entry = keep(name ? name : "(inside the driver)");
	}

	size_t first = i;
	for (; i < depth && !callsite->adapter && kind_of(modules[i]) != GMT_MODULE_INTERPRETER;
	     i++)
		if (modules[i])
			callsite->adapter = gmt_adapter_for(modules[i]->path);
	if (callsite->adapter) {
		note_missing_symbols(callsite->adapter);
		callsite->bypasses_pool =
			bypasses_pool(callsite, pcs, modules, first, i - 1, depth);
	}

	if (library < depth && !(callsite->adapter && callsite->adapter->fills_from_libraries)) {
		callsite->library = name_library(modules[library], pcs[library]);
		callsite->adapter = NULL;
	}
}

static const struct operation *operation_of(const struct gmt_frame_record *frame)
{
	for (const struct operation *operation = operations;
	     operation < operations + GMT_LENGTH(operations); operation++)
		if ((!operation->path || gmt_contains(frame->file, operation->path)) &&
		    (!operation->function || gmt_same_text(frame->function, operation->function)))
			return operation;
	return NULL;
}

/* Returns whether the frame makes only one block. */
static bool ask_adapters(struct gmt_callsite *callsite, const struct gmt_node *node)
{
	bool makes_one = false;
	GMT_EACH_ADAPTER(row) {
		enum gmt_frame_sign sign =
			(*row)->read_frame
				? (*row)->read_frame(node->frame->file, node->frame->function)
				: GMT_FRAME_PLAIN;
		if (sign == GMT_FRAME_MAKES_ARRAY)
			callsite->package = (*row)->name;
		if (sign == GMT_FRAME_RETRY_LOOP)
			callsite->retrier = node->caller;
		callsite->collects |= sign == GMT_FRAME_COLLECTS;
		callsite->recovers |= sign == GMT_FRAME_RECOVERS;
		makes_one |= sign == GMT_FRAME_MAKES_ONE;
	}
	return makes_one;
}

/* Whole programs run inside constructors too. One that runs a model is not building it, and
 * neither is an installed one that calls the user's code, as multiprocessing's and unittest's do.
 */
void gmt_classify_frames(struct gmt_callsite *callsite)
{
	bool calls_user = false;
	bool calls_model = false;

	for (const struct gmt_node *node = callsite->node; node; node = node->caller) {
		if (!node->frame->file)
			continue;
		const struct operation *operation =
			ask_adapters(callsite, node) ? NULL : operation_of(node->frame);
		bool is_installed = gmt_blame_is_installed(node->frame->file);
		bool is_runner = gmt_same_text(node->frame->function, "__init__") &&
				 (calls_model || (is_installed && calls_user));
		if (operation && !is_runner) {
			callsite->operation = node->caller;
			callsite->operation_builds = operation->builds;
			calls_model |= !operation->builds;
		}
		calls_user |= !is_installed;
	}
	struct gmt_tag tag = *callsite->tag;
	tag.in_operation = callsite->operation;
	callsite->tag = gmt_tag_intern(&tag);
}
