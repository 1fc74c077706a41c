/* The loaded libraries that appear in stacks. Nothing here takes the lock that dlopen holds while
 * constructors run, so it is safe inside the driver's and a framework's locks. */
#pragma once

#include "tracer/core/hot.h"

enum gmt_module_kind {
	GMT_MODULE_OTHER,
	GMT_MODULE_TRACER,
	GMT_MODULE_DRIVER,
	GMT_MODULE_RUNTIME,
	GMT_MODULE_LIBRARY, /* cuBLAS, NCCL... */
	GMT_MODULE_SYSTEM,  /* libc, libstdc++ */
	GMT_MODULE_INTERPRETER,
};

struct gmt_module_record {
	const char *path;
	const char *build_id;
	const char *library; /* for GMT_MODULE_LIBRARY: "cuBLAS" */
	enum gmt_module_kind kind;
	uintptr_t start; /* equal to `end` once it has been unloaded */
	uintptr_t end;
	uintptr_t bias;
	const void *dynamic;
	struct gmt_module_record *next;

	uint32_t export_serial;
	uint32_t export_index;
};

/* Takes the lock. NULL for code that belongs to no file. Records are never freed. */
struct gmt_module_record *gmt_modules_find(uintptr_t pc);

/* The exported function that holds `pc`, or NULL. The module must still be loaded. */
const char *gmt_modules_symbol(const struct gmt_module_record *module, uintptr_t pc);

/* Notices what dlclose has unloaded. If that is a module that we knew, the generation changes,
 * and whatever was remembered about code addresses no longer holds. */
void gmt_modules_refresh(void);
uint32_t gmt_modules_generation(void);

/* Where the module with this path is loaded. False if it no longer is. Takes the lock. */
bool gmt_modules_bias(const char *path, uintptr_t *bias);
