// Stands in for liblantern, the C interface to libtorch that R's torch opens with RTLD_DEEPBIND.
// A tensor is the same chain of objects, with the members that the tracer reads in their places.
#include <new>

#include "torch/torch.hpp"

namespace c10
{

struct StorageImpl {
	explicit StorageImpl(void *data) : data(data)
	{
	}
	virtual ~StorageImpl()
	{
		cuda::release(0, data);
	}
	uint64_t counts = 1;
	void *data;
};

struct TensorImpl {
	TensorImpl(void *data, size_t bytes)
	    : storage(new StorageImpl(data)), sizes{ 4, static_cast<int64_t>(bytes / 16) },
	      elements(sizes[0] * sizes[1])
	{
	}
	virtual ~TensorImpl() = default;
	struct AutogradMeta {
		std::vector<std::unique_ptr<TensorImpl>> gradients;
	};
	uint64_t counts = 1;
	std::unique_ptr<StorageImpl> storage;
	std::unique_ptr<AutogradMeta> autograd_meta = std::make_unique<AutogradMeta>();
	void *others[4] = {};
	size_t rank = 2;
	int64_t sizes[10];
	int64_t storage_offset = 0;
	int64_t elements;
	uint16_t type = 6;
};

} // namespace c10

using Tensor = std::unique_ptr<c10::TensorImpl>;

// While the autograd thread waits in the allocator for R's collector, it does the deleting.
static bool is_deferring;
static std::vector<Tensor *> &deferred = *new std::vector<Tensor *>;

static void runDeferred()
{
	is_deferring = false;
	for (Tensor *tensor : deferred)
		delete tensor;
	deferred.clear();
}

static Tensor gradient(size_t bytes)
{
	static torch::autograd::Engine engine;
	void *data = engine.execute({ { bytes, 0 } }, {}, false, false, true, {}).at(0).address;
	return std::make_unique<c10::TensorImpl>(data, bytes);
}

extern "C" {

Tensor *lantern_empty(size_t bytes)
{
	try {
		void *address = at::empty(0, bytes).address;
		at::launchElementwise(0);
		return new Tensor(new c10::TensorImpl(address, bytes));
	} catch (const std::bad_alloc &) {
		return nullptr;
	}
}

void lantern_delete(Tensor *tensor)
{
	if (is_deferring)
		deferred.push_back(tensor);
	else
		delete tensor;
}

void lantern_defer_deletes()
{
	is_deferring = true;
	c10::cuda::setFreeMemoryCallback(runDeferred);
}

Tensor *lantern_backward(size_t bytes)
{
	return new Tensor(gradient(bytes));
}

void lantern_add_gradient(Tensor *tensor, size_t bytes)
{
	(*tensor)->autograd_meta->gradients.push_back(gradient(bytes));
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
