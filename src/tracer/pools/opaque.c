/* Pools that are known to be pools, and whose blocks are not seen. */
#include "tracer/core/adapter.h"

#define OPAQUE(variable, pool, ...) \
	GMT_ADAPTER(variable) = { \
		.name = pool, .kind = GMT_POOL_OPAQUE, .passes_async_through = true, __VA_ARGS__ \
	}

OPAQUE(jaxlib, "jaxlib", .module_folder = "/jaxlib/");
OPAQUE(onnxruntime, "onnxruntime", .module_file = "libonnxruntime");

/* Its pools are templates, so they are compiled into its Python modules too. */
static const char rmm[] = "rmm";
OPAQUE(librmm, rmm, .module_file = "librmm");
OPAQUE(rmm_bindings, rmm, .module_folder = "/rmm/librmm/");
OPAQUE(rmm_modules, rmm, .module_folder = "/rmm/pylibrmm/");
OPAQUE(rmm_resources, rmm, .module_folder = "/rmm/pylibrmm/memory_resource/");
