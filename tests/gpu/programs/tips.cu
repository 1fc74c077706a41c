// tips CASE [follow]: wastes memory in one way, and with `follow` does what the tip says.
#include <cuda_runtime.h>
#include <stdint.h>
#include <string.h>

constexpr size_t BYTES = 512 << 20;

template <int LENGTH> __global__ void reverse(int *data, int turn)
{
	volatile int local[LENGTH];
	for (int i = 0; i < LENGTH; i++)
		local[i] = data[0] + i;
	data[0] = local[turn % LENGTH];
}

int main(int count, char **words)
{
	const char *name = words[1];
	bool follows = count > 2;
	cudaStream_t stream;
	cudaMemPool_t pool;
	int *data;
	cudaStreamCreate(&stream);
	cudaDeviceGetDefaultMemPool(&pool, 0);

	if (!strcmp(name, "trim") || !strcmp(name, "threshold")) {
		uint64_t threshold = follows && !strcmp(name, "threshold") ? 0 : UINT64_MAX;
		cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
		cudaMallocAsync(&data, BYTES, stream);
		cudaFreeAsync(data, stream);
		cudaStreamSynchronize(stream);
		if (follows && !strcmp(name, "trim"))
			cudaMemPoolTrimTo(pool, 0);
	} else if (!strcmp(name, "graph")) {
		cudaGraph_t graph;
		cudaGraphExec_t ready;
		cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
		cudaMallocAsync(&data, BYTES, stream);
		cudaMemsetAsync(data, 0, BYTES, stream);
		cudaFreeAsync(data, stream);
		cudaStreamEndCapture(stream, &graph);
		cudaGraphInstantiate(&ready, graph, 0);
		cudaGraphLaunch(ready, stream);
		cudaStreamSynchronize(stream);
		if (follows)
			cudaDeviceGraphMemTrim(0);
	} else {
		cudaMalloc(&data, sizeof(*data));
		if (follows && !strcmp(name, "arrays"))
			reverse<16><<<1, 1>>>(data, count);
		else
			reverse<2048><<<1, 1>>>(data, count);
		cudaDeviceSynchronize();
		if (follows && !strcmp(name, "limit"))
			cudaDeviceSetLimit(cudaLimitStackSize, 1024);
		cudaFree(data);
	}
	return cudaGetLastError();
}
