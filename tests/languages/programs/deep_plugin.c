/* A library to open with RTLD_DEEPBIND, which reaches the driver by every route. */
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>

#include "support.h"

typedef CUresult allocator_fn(CUdeviceptr *address, size_t bytes);

/* In deep_dependency.c. The host has a function of the second name too. */
int dependency_allocate(void);
int whose(void);

allocator_fn *const constant_pointer = cuMemAlloc;
allocator_fn *variable_pointer = cuMemAlloc;

int allocate(void)
{
	CUcontext context;
	CUdeviceptr address;
	allocator_fn *resolved = NULL;
	allocator_fn *const volatile *table = &constant_pointer;
	allocator_fn *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
	int failures =
		cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
	failures += (int)cuGetProcAddress("cuMemAlloc", (void **)&resolved, 12000, 0, NULL);
	failures += (int)cuMemAlloc(&address, 2 * MIB);	       // @linked
	failures += (int)found(&address, 4 * MIB);	       // @found
	failures += (int)resolved(&address, 6 * MIB);	       // @resolved
	failures += (int)(*table)(&address, 8 * MIB);	       // @constant
	failures += (int)variable_pointer(&address, 10 * MIB); // @variable
	return failures + dependency_allocate();
}

int ask_whose(void)
{
	return whose();
}

int signal_is_default(void)
{
	struct sigaction action;
	return sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

void *open_library(const char *name, int flags)
{
	void *volatile handle = dlopen(name, flags);
	return handle;
}
