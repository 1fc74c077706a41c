// Stands in for liblantern, the C interface to libtorch that R's torch opens with RTLD_DEEPBIND.
#include <new>

#include "torch/torch.hpp"

extern "C" {

void *lantern_empty(size_t bytes)
{
	try {
		void *address = at::empty(0, bytes).address;
		at::launchElementwise(0);
		return address;
	} catch (const std::bad_alloc &) {
		return nullptr;
	}
}

void lantern_delete(void *address)
{
	c10::cuda::release(0, address);
}

void *lantern_backward(size_t bytes)
{
	static torch::autograd::Engine engine;
	return engine.execute({ { bytes, 0 } }, {}, false, false, true, {}).at(0).address;
}

void lantern_empty_cache()
{
	c10::cuda::emptyCache(0);
}

size_t lantern_memory(bool reserved)
{
	return reserved ? c10::cuda::reservedBytes(0) : c10::cuda::allocatedBytes(0);
}
}
