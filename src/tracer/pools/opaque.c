/* Pools that are known to be pools, and whose blocks are not seen. */
#include "tracer/core/adapter.h"
#include "tracer/loader/modules.h"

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

/* RMM's plain resource makes one driver call for each buffer, unless a pool is built on it.
 * Releases that do not export these are taken to have a pool. */
static bool has_no_pool(const struct gmt_adapter_call *call)
{
	const char *innermost = function_at(call->pcs[0]);
	if (!GMT_ANY_OF(gmt_contains, innermost, "20cuda_memory_resource8allocate",
			"20cuda_memory_resource13allocate_sync"))
		return false;
	for (size_t i = 1; i < call->stack_depth; i++) {
		const char *name = function_at(call->pcs[i]);
		if (gmt_contains(name, "3rmm") &&
		    GMT_ANY_OF(gmt_contains, name, "pool_memory_resource", "arena", "fixed_size"))
			return false;
	}
	return true;
}

/* In older releases its pools are templates, and so are in its Python modules too. */
static const char rmm[] = "rmm";
OPAQUE(librmm, rmm, .module_file = "librmm", .bypasses_pool = has_no_pool);
OPAQUE(rmm_bindings, rmm, .module_folder = "/rmm/librmm/");
OPAQUE(rmm_modules, rmm, .module_folder = "/rmm/pylibrmm/");
OPAQUE(rmm_resources, rmm, .module_folder = "/rmm/pylibrmm/memory_resource/");
