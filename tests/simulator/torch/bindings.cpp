// What the simtorch module calls through ctypes. A null address means out of memory.
#include <new>

#include "runtime/runtime.h"
#include "torch/torch.hpp"

extern "C" {

void *simtorch_empty(int device, size_t bytes)
{
	try {
		return at::empty(device, bytes).address;
	} catch (const std::bad_alloc &) {
		return nullptr;
	}
}

void *simtorch_gradient(int device, size_t bytes)
{
	static torch::autograd::Engine engine;
	try {
		return engine.execute({ { bytes, device } }, {}, false, false, true, {})
			.at(0)
			.address;
	} catch (const std::bad_alloc &) {
		return nullptr;
	}
}

void simtorch_free(int device, void *address)
{
	c10::cuda::release(device, address);
}

void simtorch_launch(int device, void *result, void *first, void *second)
{
	at::launchElementwise(device, result, first, second);
}

void simtorch_synchronize(int device)
{
	cudaSetDevice(device);
	cudaDeviceSynchronize();
}

void simtorch_enable_cache(bool value)
{
	c10::cuda::enable(value);
}

void simtorch_empty_cache(int device)
{
	c10::cuda::emptyCache(device);
}

size_t simtorch_allocated(int device)
{
	return c10::cuda::allocatedBytes(device);
}

size_t simtorch_reserved(int device)
{
	return c10::cuda::reservedBytes(device);
}

// libtorch tells the profiler of host memory through the same function.
void simtorch_report_host(void *address, int64_t bytes)
{
	c10::reportMemoryUsageToProfiler(address, bytes, 0, 0, { c10::Device::CPU, -1 });
}

void simtorch_profile(c10::Profile *profile)
{
	*profile = c10::profile();
}
}
