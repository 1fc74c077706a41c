/* Stands in for a library that takes a pool and tells nobody what it does with it. */
#include <cuda.h>

CUresult simGrow(size_t bytes)
{
	CUdeviceptr segment;
	return cuMemAlloc(&segment, bytes);
}
