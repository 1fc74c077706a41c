/* Looks like a version of Julia, or with AS_R of R, that does not exist yet. Nothing else of either
 * is there, so a reader that went on would crash. */
#include <cuda.h>

#include "support.h"

#ifdef AS_R
void *R_GlobalContext = (void *)1;
const char *R_Home = ".";
#else
int jl_ver_major(void)
{
	return 1;
}

int jl_ver_minor(void)
{
	return 99;
}
#endif

int main(void)
{
	CUcontext context;
	CUdeviceptr address;
	CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
	for (int i = 0; i < 100; i++) {
		CHECK(cuMemAlloc(&address, 2 * MIB)); // @kept
		CHECK(cuMemAlloc(&address, 2 * MIB) || cuMemFree(address));
	}
	return 0;
}
