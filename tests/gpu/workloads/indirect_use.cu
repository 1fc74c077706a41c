// Buffers that no launch is given in the later half of the run. Only one of them is idle.
// expect: passes
#include <cuda_runtime.h>
#include <stdlib.h>

constexpr size_t BYTES = 96 << 20;

__global__ void touch(float *data)
{
	data[threadIdx.x] += 1;
}
__global__ void follow(float **table)
{
	table[0][threadIdx.x] += 1;
}
__global__ void fetch(cudaTextureObject_t texture, float *to)
{
	*to = tex1Dfetch<float>(texture, 0);
}

int main()
{
	float *captured, *filled, *updated, *listed, *bound, *spare, **table;
	cudaMalloc(&captured, BYTES); // expect: in-use
	cudaMalloc(&filled, BYTES);   // expect: in-use
	cudaMalloc(&updated, BYTES);  // expect: in-use
	cudaMalloc(&listed, BYTES);   // expect: unknown-use
	cudaMalloc(&bound, BYTES);    // expect: unknown-use
	cudaMalloc(&spare, BYTES);    // expect: finding idle
	cudaMalloc(&table, sizeof(listed));
	cudaMemcpy(table, &listed, sizeof(listed), cudaMemcpyDefault);
	cudaMemset(spare, 0, BYTES);

	cudaResourceDesc resource = {};
	resource.resType = cudaResourceTypeLinear;
	resource.res.linear = { bound, cudaCreateChannelDesc<float>(), 4096 };
	cudaTextureDesc reading = {};
	cudaTextureObject_t texture;
	cudaCreateTextureObject(&texture, &resource, &reading, nullptr);

	cudaStream_t stream;
	cudaGraph_t graph;
	cudaStreamCreate(&stream);
	cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
	cudaMemsetAsync(filled, 0, 4096, stream);
	follow<<<1, 32, 0, stream>>>(table);
	fetch<<<1, 1, 0, stream>>>(texture, captured + 1000);
	cudaStreamEndCapture(stream, &graph);

	void *arguments[] = { &captured };
	cudaKernelNodeParams launch = { (void *)touch, dim3(1), dim3(32), 0, arguments, nullptr };
	cudaGraphNode_t node;
	cudaGraphExec_t ready;
	cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
	cudaGraphInstantiate(&ready, graph, 0);
	arguments[0] = &updated;
	cudaGraphExecKernelNodeSetParams(ready, node, &launch);
	for (int step = 0; step < 400; step++)
		cudaGraphLaunch(ready, stream);
	cudaDeviceSynchronize();
	// As a server that is stopped does, it leaves without tidying up.
	_Exit(cudaGetLastError());
}
