/* A plugin that allocates. Copies of it are also found through run paths. */
#include "runtime/runtime.h"

void work(void);

void work(void)
{
	void *buffer;
	if (cudaMalloc(&buffer, 1 << 20) == cudaSuccess)
		cudaFree(buffer);
}
