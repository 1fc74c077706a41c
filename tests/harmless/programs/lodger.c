/* A plugin with another version of the runtime, which it first calls from its destructor. */
#include <dlfcn.h>
#include <stdio.h>

#include "runtime/runtime.h"

static unsigned long (*count_calls)(void);

__attribute__((constructor)) static void begin(void)
{
	count_calls = dlsym(dlopen("libcudart.so.12", RTLD_NOW), "simRuntimeMallocs");
}

__attribute__((destructor)) static void end(void)
{
	void *buffer;
	if (cudaMalloc(&buffer, 1 << 20) == cudaSuccess)
		cudaFree(buffer);
	printf("lodger: its own runtime had %lu call\n", count_calls());
}
