/* Pools that are known to be pools, and whose blocks are not seen. */
#include "tracer/core/adapter.h"
#include "tracer/loader/modules.h"
#include "tracer/pools/rmm.h"
#include "tracer/pools/rmm_requests.h"

#define OPAQUE(variable, pool, ...) \
	GMT_ADAPTER(variable) = { \
		.name = pool, .kind = GMT_POOL_OPAQUE, .passes_async_through = true, __VA_ARGS__ \
	}

OPAQUE(jaxlib, "jaxlib", .module_folder = "/jaxlib/");
OPAQUE(onnxruntime, "onnxruntime", .module_file = "libonnxruntime");

static const char *function_at(uintptr_t pc)
{
	const struct gmt_module_record *module = gmt_modules_find(pc - 1);
	return module ? gmt_modules_symbol(module, pc - 1) : NULL;
}

/* The wheels have a static CUDA runtime, whose frames come first and have no names. */
static bool is_plain_resource(const struct gmt_adapter_call *call)
{
	const char *innermost = NULL;
	for (size_t i = 0; !innermost && i < call->depth; i++)
		innermost = function_at(call->pcs[i]);
	return GMT_ANY_OF(gmt_contains, innermost, "20cuda_memory_resource8allocate",
			  "20cuda_memory_resource13allocate_sync");
}

/* RMM's plain resource makes one driver call for each buffer, unless a pool is built on it. A
 * release that may have its pools in other libraries is taken to have one. */
static bool has_no_pool(const struct gmt_adapter_call *call)
{
	if (gmt_contains(call->entry, "Async") || !(gmt_rmm_is_known() || is_plain_resource(call)))
		return false;
	for (size_t i = 0; i < call->stack_depth; i++) {
		const char *name = function_at(call->pcs[i]);
		if (gmt_contains(name, "3rmm") &&
		    GMT_ANY_OF(gmt_contains, name, "pool_memory_resource", "arena", "fixed_size"))
			return false;
	}
	return true;
}

/* For what rmm.c does not see. In older releases its pools are templates, and so are in its Python
 * modules too. */
#define OPAQUE_RMM(variable, ...) \
	OPAQUE(variable, rmm, .is_bypassed = gmt_rmm_is_filling, .bypasses_pool = has_no_pool, \
	       .may_spill = true, __VA_ARGS__)

static const char rmm[] = "rmm";
OPAQUE_RMM(librmm, .module_file = "librmm");
OPAQUE_RMM(rmm_bindings, .module_folder = "/rmm/librmm/");
OPAQUE_RMM(rmm_modules, .module_folder = "/rmm/pylibrmm/");
OPAQUE_RMM(rmm_resources, .module_folder = "/rmm/pylibrmm/memory_resource/");
