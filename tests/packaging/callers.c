/* Two stacks that differ in one return address, each several times over. */
#include <cuda.h>

__attribute__((noinline)) static int take(size_t bytes)
{
	CUdeviceptr buffer;
	return cuMemAlloc(&buffer, bytes) != CUDA_SUCCESS;
}

int main(void)
{
	CUcontext context;
	int failures =
		cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
	for (volatile int i = 0; i < 5; i++) {
		failures += take(1 << 20); /* @first */
		failures += take(2 << 20); /* @second */
	}
	return failures;
}
