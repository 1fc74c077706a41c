#include "tracer/pools/torch_model.h"

#include <stdatomic.h>

#include "tracer/core/intern.h"
#include "tracer/core/thread.h"
#include "tracer/lang/python.h"
#include "tracer/loader/exports.h"

enum { RECENT_ALLOCATIONS = 8 };

static bool (*_Atomic grad_is_enabled)(void);
static uint64_t (*_Atomic count_nodes)(void);

static bool has_autograd(void)
{
	static atomic_bool looked;
	if (!atomic_exchange(&looked, true)) {
		grad_is_enabled = gmt_exports_find(NULL, "_ZN3c108GradMode10is_enabledEv");
		count_nodes = gmt_exports_find(NULL, "_ZN2at15sequence_number4peekEv");
	}
	return grad_is_enabled && count_nodes;
}

/* Each thread numbers the nodes of its graphs, and an operation makes its node before its result.
 * We read that number only at new stacks, so it says nothing unless the one before was recent. In
 * the first pass through a model, it is. */
static bool is_recording(void)
{
	static __thread struct {
		uint64_t nodes;
		uint32_t allocations;
	} before __attribute__((tls_model("initial-exec")));
	if (!has_autograd())
		return false;
	uint64_t nodes = count_nodes();
	bool has_new_node = nodes != before.nodes &&
			    gmt_thread.allocations - before.allocations <= RECENT_ALLOCATIONS;
	before.nodes = nodes;
	before.allocations = gmt_thread.allocations;
	return has_new_node && grad_is_enabled();
}

struct module_search {
	struct gmt_tag *tag;
	const void *module;
	bool in_layer;	   /* the latest forward() that we passed is a single layer's */
	bool in_container; /* or a Sequential's */
};

/* A single layer says less than the module that uses it, and two on one line share a stack. */
static bool visit_call(const struct gmt_python_call *call, void *data)
{
	struct module_search *search = data;
	if (strcmp(call->function, "forward") == 0) {
		search->in_container = gmt_ends_with(call->file, "/torch/nn/modules/container.py");
		search->in_layer =
			(gmt_contains(call->file, "/torch/nn/modules/") &&
			 !gmt_ends_with(call->file, "/transformer.py")) ||
			GMT_ANY_OF(gmt_ends_with, call->file, "/transformers/activations.py",
				   "/transformers/pytorch_utils.py", "/peft/tuners/lora/layer.py");
	}
	if (!call->receiver)
		return true;
	if (strcmp(call->function, "__init__") == 0 && !search->module &&
	    gmt_python_extends(call->receiver, "Module")) {
		search->tag->builds_module = true;
		return false;
	}
	if (strcmp(call->function, "_wrapped_call_impl") != 0)
		return true;
	if (!search->module || !search->in_container)
		search->module = call->receiver;
	bool wants_parent = search->in_layer && !search->in_container;
	search->in_layer = search->in_container = false;
	return wants_parent;
}

void gmt_torch_describe(struct gmt_tag *tag)
{
	struct module_search search = { .tag = tag };
	tag->records_graph = is_recording();
	gmt_python_visit_calls(visit_call, &search);
	if (!search.module)
		return;
	tag->module_object = (uintptr_t)search.module;
	gmt_lock();
	tag->module_class = gmt_intern_text(gmt_python_class_name(search.module));
	gmt_unlock();
}
