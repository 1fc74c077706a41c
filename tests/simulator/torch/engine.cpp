// Operators, and the autograd engine with its one thread for each GPU.
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/runtime.h"
#include "torch/torch.hpp"

namespace at
{

// As measured: 642 MiB of code if it is loaded eagerly, and local memory of 504 MiB.
#define KERNEL "_ZN2at6native29vectorized_elementwise_kernelEi"
static const char image[] = "code 642\nkernel " KERNEL " 1376 takes 4 24\n";

static void *loadKernel()
{
	void *library = nullptr;
	void *kernel = nullptr;
	cudaLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
	cudaLibraryGetKernel(&kernel, library, KERNEL);
	return kernel;
}

static void *elementwiseKernel()
{
	static void *kernel = loadKernel();
	return kernel;
}

Tensor empty(int device, size_t bytes)
{
	// The code has to be registered before there is a context.
	elementwiseKernel();
	return { c10::cuda::allocate(device, bytes), bytes, device };
}

void launchElementwise(int device, void *result, void *first, void *second)
{
	int count = 1;
	void *operands[] = { result, first, second };
	void *arguments[] = { &count, operands };
	cudaSetDevice(device);
	cudaLaunchKernel(elementwiseKernel(), { 1, 1, 1 }, { 1, 1, 1 }, arguments, 0, nullptr);
}

namespace sequence_number
{
uint64_t peek();
uint64_t peek()
{
	return 0;
}
} // namespace sequence_number

} // namespace at

namespace torch::autograd
{

namespace generated
{

struct MulBackward0 {
	static at::Tensor apply(Edge edge);
};

at::Tensor MulBackward0::apply(Edge edge)
{
	at::Tensor gradient = at::empty(edge.device, edge.bytes);
	at::launchElementwise(edge.device, gradient.address);
	return gradient;
}

} // namespace generated

struct ReadyQueue {
	struct Task {
		Edge edge;
		std::promise<at::Tensor> result;
	};

	std::mutex mutex;
	std::condition_variable not_empty;
	std::deque<Task> tasks;

	std::future<at::Tensor> push(Edge edge)
	{
		std::lock_guard<std::mutex> guard(mutex);
		tasks.push_back({ edge, {} });
		not_empty.notify_one();
		return tasks.back().result.get_future();
	}

	Task pop()
	{
		std::unique_lock<std::mutex> guard(mutex);
		not_empty.wait(guard, [this] { return !tasks.empty(); });
		Task task = std::move(tasks.front());
		tasks.pop_front();
		return task;
	}
};

static ReadyQueue &queueFor(Engine *engine, int device)
{
	static std::mutex mutex;
	static std::map<int, std::shared_ptr<ReadyQueue>> queues;
	std::lock_guard<std::mutex> guard(mutex);
	std::shared_ptr<ReadyQueue> &queue = queues[device];
	if (!queue) {
		queue = std::make_shared<ReadyQueue>();
		std::thread(&Engine::thread_init, engine, device, queue, true).detach();
	}
	return *queue;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Engine::thread_init(int device, const std::shared_ptr<ReadyQueue> &queue,
			 bool /*should_increment*/)
{
	cudaSetDevice(device);
	for (;;) {
		ReadyQueue::Task task = queue->pop();
		try {
			task.result.set_value(generated::MulBackward0::apply(task.edge));
		} catch (const std::bad_alloc &) {
			task.result.set_exception(std::current_exception());
		}
	}
}

std::vector<at::Tensor> Engine::execute(const std::vector<Edge> &roots,
					const std::vector<at::Tensor> & /*inputs*/,
					bool /*keep_graph*/, bool /*create_graph*/,
					bool /*accumulate_grad*/,
					const std::vector<Edge> & /*outputs*/ SIM_EXECUTE_EXTRA())
{
	std::vector<at::Tensor> gradients;
	gradients.reserve(roots.size());
	for (Edge root : roots)
		gradients.push_back(queueFor(this, root.device).push(root).get());
	return gradients;
}

} // namespace torch::autograd
