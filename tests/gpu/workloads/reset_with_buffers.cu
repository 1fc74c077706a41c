// cudaDeviceReset() sweeps a forgotten buffer away.
// expect: fails
#include <cuda_runtime.h>

int main()
{
	void *buffer;
	cudaMalloc(&buffer, 16 << 20); // expect: finding unfreed
	return cudaDeviceReset();
}
