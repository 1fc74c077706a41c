/* Comes in with deep_plugin.c. With OWN_ALLOCATOR it has a cuMemAlloc of its own, which the flag
 * must go on choosing over the driver's. */
#include <cuda.h>

#include "support.h"

#ifdef OWN_ALLOCATOR
int own_calls;

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
	own_calls++;
	*dptr = bytesize;
	return CUDA_SUCCESS;
}
#endif

int dependency_allocate(void)
{
	CUdeviceptr address;
	return (int)cuMemAlloc(&address, 12 * MIB); // @dependency
}

int whose(void)
{
	return 2;
}
