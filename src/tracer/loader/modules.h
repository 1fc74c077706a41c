/* The loaded libraries that appear in stacks. Nothing here takes the lock that dlopen holds while
 * constructors run, so it is safe inside the driver's and a framework's locks. */
#pragma once

#include "tracer/core/hot.h"

enum gmt_role {
	GMT_ROLE_OTHER,
	GMT_ROLE_TRACER,
	GMT_ROLE_DRIVER,
	GMT_ROLE_RUNTIME,
	GMT_ROLE_LIBRARY, /* cuBLAS, NCCL... */
	GMT_ROLE_SYSTEM,  /* libc, libstdc++ */
	GMT_ROLE_INTERPRETER,
};

struct gmt_loaded {
	const char *path;
	const char *build_id;
	const char *library; /* for GMT_ROLE_LIBRARY: "cuBLAS" */
	enum gmt_role role;
	uintptr_t start; /* equal to `end` once it has been unloaded */
	uintptr_t end;
	uintptr_t bias;
	struct gmt_loaded *next;

	uint32_t export_serial;
	uint32_t export_index;
};

/* Looks for the loader's lock-free interface. Call it early. */
void gmt_modules_init(void);

/* Takes the lock. NULL for code that belongs to no file. Records are never freed. */
struct gmt_loaded *gmt_modules_find(uintptr_t pc);

/* The exported function that holds `pc`, or NULL. The module must still be loaded. */
const char *gmt_modules_symbol(const struct gmt_loaded *module, uintptr_t pc);

/* Notices what dlclose has unloaded. If that is a module that we knew, the generation changes,
 * and whatever was remembered about code addresses no longer holds. */
void gmt_modules_refresh(void);
uint32_t gmt_modules_generation(void);

/* Where the module with this path is loaded. False if it no longer is. Takes the lock. */
bool gmt_modules_bias(const char *path, uintptr_t *bias);
