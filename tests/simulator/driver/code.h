/* Modules, libraries and launches. An image is a real cubin, or text with any of these lines:
 *
 *   code MIB                      its size when loading is eager; otherwise it takes one page
 *   kernel NAME STACK_BYTES       a kernel, and the stack that each of its threads needs
 *   kernel NAME STACK_BYTES heap  one that also calls malloc
 *
 * A kernel's line may end with "takes" and the size of each of its parameters.
 *
 * A module is loaded into the current context at once. A library is loaded into a context by the
 * first launch there, or by the context's creation if CUDA_MODULE_LOADING is EAGER. */
#pragma once

#include "driver/context.h"
#include "driver/cubin.h"

bool sim_code_load_eagerly(CUcontext context);
void sim_code_sweep(CUcontext context);

CUresult sim_module_load(void **module, const char *image);
CUresult sim_module_load_file(void **module, const char *path);
CUresult sim_library_load(void **library, const char *image);
CUresult sim_code_unload(void *code);

/* A module's is a CUfunction and a library's a CUkernel. Each name query takes only its own kind.
 */
CUresult sim_code_find(void **function, void *code, const char *name);
CUresult sim_code_name(const char **name, void *function, bool of_library);

CUresult sim_code_parameter(void *function, bool of_library, size_t index, size_t *offset,
			    size_t *bytes);

/* Every kernel is taken to need few registers and no shared memory. */
CUresult sim_code_occupancy(int *blocks, int *threads, void *function, int most_threads);

/* A copy of a launch's arguments, as a graph's node keeps them. */
struct sim_arguments {
	void *pointers[SIM_MAX_PARAMETERS];
	_Alignas(8) char bytes[SIM_MAX_ARGUMENT_BYTES];
};
void sim_code_keep(struct sim_arguments *kept, void *function, void **pointers, void **extra);

CUresult sim_launch(void *function, CUstream stream, void **pointers, void **extra);
