// Stands in for libtorch. What the tracer interposes has the real name and signature, and is called
// across the same library boundaries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

// Engine::execute has gained a parameter, and may gain others.
#ifdef SIM_EXECUTE_TYPE
#define SIM_EXECUTE_EXTRA(value) , SIM_EXECUTE_TYPE value
#else
#define SIM_EXECUTE_EXTRA(value)
#endif

namespace c10
{

struct Device {
	enum : int8_t { CPU, CUDA };
	int8_t type;
	int8_t index;
};

// What reached the profiler, which shows whether the tracer passed its calls on.
struct Profile {
	int64_t events;
	int64_t net_bytes;
	int64_t failures;
};

// In libc10.so.
void reportMemoryUsageToProfiler(void *address, int64_t bytes, size_t allocated, size_t reserved,
				 Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device);
Profile profile();

// In libc10_cuda.so. PYTORCH_CUDA_ALLOC_CONF and PYTORCH_NO_CUDA_MEMORY_CACHING pick the backend.
namespace cuda
{
void *allocate(int device, size_t bytes); // throws std::bad_alloc
void release(int device, void *address);
void enable(bool value);
void setFreeMemoryCallback(void (*callback)()); // runs inside each allocation
void emptyCache(int device);
size_t allocatedBytes(int device);
size_t reservedBytes(int device);
} // namespace cuda

} // namespace c10

// The rest is in libtorch_cpu.so.
namespace at
{

// It does not own its memory: the Python object does.
struct Tensor {
	void *address;
	size_t bytes;
	int device;
};

Tensor empty(int device, size_t bytes);
void launchElementwise(int device, void *result = nullptr, void *first = nullptr,
		       void *second = nullptr);

} // namespace at

namespace torch::autograd
{

// Stands for the gradient of one leaf.
struct Edge {
	size_t bytes;
	int device;
};

struct ReadyQueue;

struct Engine {
	// Has each root's gradient made on its GPU's thread, and waits.
	std::vector<at::Tensor> execute(const std::vector<Edge> &roots,
					const std::vector<at::Tensor> &inputs, bool keep_graph,
					bool create_graph, bool accumulate_grad,
					const std::vector<Edge> &outputs SIM_EXECUTE_EXTRA(= {}));
	void thread_init(int device, const std::shared_ptr<ReadyQueue> &queue,
			 bool should_increment);
};

} // namespace torch::autograd
