// Stands in for liblantern, the C interface to libtorch that R's torch opens with RTLD_DEEPBIND.
// A tensor is the same chain of objects, with the members that the tracer reads in their places.
#include <new>
#include <string>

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

struct AutogradMetaInterface {
	virtual ~AutogradMetaInterface() = default;
};

// What the real objects leave uninitialised often still points at an older tensor.
static void *latest_tensor;

struct TensorImpl {
	TensorImpl() = default;
	TensorImpl(void *data, size_t bytes)
	    : storage(new StorageImpl(data)), sizes{ 4, static_cast<int64_t>(bytes / 16) },
	      elements(sizes[0] * sizes[1])
	{
		latest_tensor = this;
	}
	virtual ~TensorImpl() = default;
	uint32_t owners = 0;
	std::unique_ptr<StorageImpl> storage;
	std::unique_ptr<AutogradMetaInterface> autograd_meta;
	void *others[3] = {};
	void *r_object = nullptr;
	size_t rank = 2;
	int64_t sizes[9] = {};
	void *left_over = latest_tensor;
	int64_t storage_offset = 0;
	int64_t elements = 0;
	uint16_t type = 6;
};

static struct UndefinedTensorImpl : TensorImpl {
} undefined;

} // namespace c10

struct Tensor {
	explicit Tensor(c10::TensorImpl *given = &c10::undefined) : impl(given)
	{
		impl->owners++;
	}
	Tensor(const Tensor &other) : Tensor(other.impl)
	{
	}
	Tensor &operator=(Tensor other)
	{
		std::swap(impl, other.impl);
		return *this;
	}
	~Tensor()
	{
		if (--impl->owners == 0 && impl != &c10::undefined)
			delete impl;
	}
	c10::TensorImpl *impl;
};

namespace torch::autograd
{

namespace generated
{
struct PowBackward0 {
	virtual ~PowBackward0() = default;
	std::vector<std::shared_ptr<PowBackward0>> next_edges;
	void *left_over[3] = { c10::latest_tensor };
	uintptr_t like_a_vector[3] = { 0, UINTPTR_MAX / 2, UINTPTR_MAX };
	Tensor saved;
	std::shared_ptr<void> forward_gradient;
};
} // namespace generated

struct AutogradMeta : c10::AutogradMetaInterface {
	std::string name;
	Tensor gradient;
	std::shared_ptr<generated::PowBackward0> maker;
};

static AutogradMeta &metaOf(const Tensor &tensor)
{
	if (!tensor.impl->autograd_meta)
		tensor.impl->autograd_meta = std::make_unique<AutogradMeta>();
	return static_cast<AutogradMeta &>(*tensor.impl->autograd_meta);
}

} // namespace torch::autograd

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
	return Tensor(new c10::TensorImpl(data, bytes));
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
	torch::autograd::metaOf(*tensor).gradient = gradient(bytes);
}

Tensor *lantern_gradient(Tensor *tensor)
{
	return new Tensor(torch::autograd::metaOf(*tensor).gradient);
}

// The result's graph keeps the input.
Tensor *lantern_square(Tensor *input, size_t bytes)
{
	auto node = std::make_shared<torch::autograd::generated::PowBackward0>();
	node->next_edges.push_back(torch::autograd::metaOf(*input).maker);
	node->saved = *input;
	Tensor *result = lantern_empty(bytes);
	if (result)
		torch::autograd::metaOf(*result).maker = node;
	return result;
}

void lantern_set_object(Tensor *tensor, void *object)
{
	tensor->impl->r_object = object;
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
