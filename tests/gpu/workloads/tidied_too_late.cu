// A server keeps one buffer of every request, and frees them all as it shuts down.
// expect: fails
#include <cuda_runtime.h>

#include <vector>

int main()
{
	std::vector<void *> kept;
	for (int request = 0; request < 100; request++) {
		void *input, *output;
		cudaMallocAsync(&input, 8 << 20, 0);
		cudaMallocAsync(&output, 1 << 20, 0); // expect: finding growing
		cudaMemcpyAsync(output, input, 1 << 20, cudaMemcpyDeviceToDevice, 0);
		cudaFreeAsync(input, 0);
		cudaStreamSynchronize(0);
		kept.push_back(output);
	}
	for (void *buffer : kept)
		cudaFree(buffer);
	return 0;
}
