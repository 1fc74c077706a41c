/* The runtime's queries, copies and graphs, as far as llama.cpp calls them. */
#include <cuda.h>

#include "compiled/does_nothing.h"
#include "runtime/runtime.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

SIM_DOES_NOTHING(cudaDeviceDisablePeerAccess)
SIM_DOES_NOTHING(cudaDeviceEnablePeerAccess)
SIM_DOES_NOTHING(cudaEventCreateWithFlags)
SIM_DOES_NOTHING(cudaEventDestroy)
SIM_DOES_NOTHING(cudaEventRecord)
SIM_DOES_NOTHING(cudaEventSynchronize)
SIM_DOES_NOTHING(cudaFuncSetAttribute)
SIM_DOES_NOTHING(cudaGetLastError)
SIM_DOES_NOTHING(cudaMemcpy2DAsync)
SIM_DOES_NOTHING(cudaMemcpy3DPeerAsync)
SIM_DOES_NOTHING(cudaMemcpyPeerAsync)
SIM_DOES_NOTHING(cudaPeekAtLastError)
SIM_DOES_NOTHING(cudaSetDeviceFlags)
SIM_DOES_NOTHING(cudaStreamWaitEvent)

/* Freeing nothing makes the context, as in the real runtime. */
#define WITH_CONTEXT(call) (cudaFree(NULL) ?: (int)(call))

const char *cudaGetErrorString(CUresult error)
{
	const char *text = "unknown error";
	cuGetErrorString(error, &text);
	return text;
}

int cudaGetDeviceCount(int *count)
{
	return (int)(cuInit(0) ?: cuDeviceGetCount(count));
}

int cudaGetDevice(int *device)
{
	if (cuCtxGetDevice(device) != CUDA_SUCCESS)
		*device = 0;
	return cudaSuccess;
}

int cudaDeviceGetAttribute(int *value, CUdevice_attribute which, int device)
{
	return (int)cuDeviceGetAttribute(value, which, device);
}

int cudaDeviceCanAccessPeer(int *can)
{
	*can = 0;
	return cudaSuccess;
}

/* CUDA 12's cudaDeviceProp, with the members that are not filled in left unnamed. */
struct properties {
	char name[256], unused_1[32];
	size_t bytes, shared_bytes;
	int unused_2, warp_threads, unused_3[12], major, minor, unused_4[5], processors;
	int unused_5[76];
	size_t most_shared_bytes, unused_6[41];
};
_Static_assert(sizeof(struct properties) == 1032, "the real one's size");

int cudaGetDeviceProperties_v2(struct properties *properties, int device)
{
	*properties = (struct properties){ .shared_bytes = 48 << 10,
					   .warp_threads = 32,
					   .major = 9,
					   .processors = 132,
					   .most_shared_bytes = 227 << 10 };
	return (int)(cuDeviceGetName(properties->name, sizeof(properties->name), device)
			     ?: cuDeviceTotalMem(&properties->bytes, device));
}

/* The same for cudaFuncAttributes. */
struct attributes {
	size_t unused_1[3];
	int block_threads, unused_2[29];
};

int cudaFuncGetAttributes(struct attributes *attributes)
{
	*attributes = (struct attributes){ .block_threads = 1024 };
	return cudaSuccess;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks)
{
	*blocks = 2;
	return cudaSuccess;
}

int cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
	return WITH_CONTEXT(cuMemGetInfo(free_bytes, total_bytes));
}

int cudaHostRegister(void *address, size_t bytes, unsigned flags)
{
	return WITH_CONTEXT(cuMemHostRegister(address, bytes, flags));
}

int cudaHostUnregister(void *address)
{
	return WITH_CONTEXT(cuMemHostUnregister(address));
}

int cudaMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, int direction, CUstream stream)
{
	(void)direction;
	return WITH_CONTEXT(cuMemcpyAsync(to, from, bytes, stream));
}

int cudaMemset(CUdeviceptr to, int value, size_t bytes)
{
	return WITH_CONTEXT(cuMemsetD8(to, (unsigned char)value, bytes));
}

int cudaMemsetAsync(CUdeviceptr to, int value, size_t bytes, CUstream stream)
{
	return WITH_CONTEXT(cuMemsetD8Async(to, (unsigned char)value, bytes, stream));
}

int cudaStreamCreateWithFlags(CUstream *stream, unsigned flags)
{
	return WITH_CONTEXT(cuStreamCreate(stream, flags));
}

int cudaStreamSynchronize(CUstream stream)
{
	return WITH_CONTEXT(cuStreamSynchronize(stream));
}

int cudaStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
	return WITH_CONTEXT(cuStreamBeginCapture(stream, mode));
}

int cudaStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
	return WITH_CONTEXT(cuStreamIsCapturing(stream, status));
}

int cudaStreamEndCapture(CUstream stream, CUgraph *graph)
{
	return WITH_CONTEXT(cuStreamEndCapture(stream, graph));
}

int cudaGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
	return WITH_CONTEXT(cuGraphInstantiate(executable, graph, flags));
}

int cudaGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)
{
	return WITH_CONTEXT(cuGraphExecUpdate(executable, graph, outcome));
}

int cudaGraphLaunch(CUgraphExec executable, CUstream stream)
{
	return WITH_CONTEXT(cuGraphLaunch(executable, stream));
}

int cudaGraphExecDestroy(CUgraphExec executable)
{
	return WITH_CONTEXT(cuGraphExecDestroy(executable));
}

int cudaGraphDestroy(CUgraph graph)
{
	return WITH_CONTEXT(cuGraphDestroy(graph));
}
