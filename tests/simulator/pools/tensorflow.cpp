// Stands in for TensorFlow's BFC allocator: the same names, reached through the same virtual calls.
#include <cuda.h>

#include <cstdlib>
#include <map>

namespace tsl
{
struct AllocationAttributes {
	bool retry_on_failure;
};

class BFCAllocator
{
      public:
	BFCAllocator(bool on_gpu, size_t capacity) : on_gpu(on_gpu), capacity(capacity)
	{
	}
	virtual ~BFCAllocator() = default;
	virtual void *AllocateRaw(size_t alignment, size_t bytes,
				  const AllocationAttributes &attributes);
	virtual void DeallocateRaw(void *address);
	virtual size_t AllocatedSize(const void *address) const;

      private:
	bool on_gpu;
	size_t capacity;
	size_t used = 0;
	CUdeviceptr start = 0;
	std::map<const void *, size_t> sizes;
};

void *BFCAllocator::AllocateRaw(size_t, size_t bytes, const AllocationAttributes &)
{
	if (!start && on_gpu)
		cuMemAlloc(&start, capacity);
	else if (!start)
		start = reinterpret_cast<CUdeviceptr>(malloc(capacity));
	bytes = (bytes + 255) / 256 * 256;
	if (used + bytes > capacity)
		return nullptr;
	void *address = reinterpret_cast<void *>(start + used);
	used += sizes[address] = bytes;
	return address;
}

void BFCAllocator::DeallocateRaw(void *address)
{
	sizes.erase(address);
}

size_t BFCAllocator::AllocatedSize(const void *address) const
{
	return sizes.at(address);
}
} // namespace tsl

extern "C" {
tsl::BFCAllocator *simAllocator(bool on_gpu, size_t capacity)
{
	return new tsl::BFCAllocator(on_gpu, capacity);
}

void *simAllocate(tsl::BFCAllocator *allocator, size_t bytes, bool is_needed)
{
	return allocator->AllocateRaw(64, bytes, { is_needed });
}

void simRunCustom(void (*operation)(size_t), size_t bytes)
{
	operation(bytes);
}

void simDeallocate(tsl::BFCAllocator *allocator, void *address)
{
	allocator->DeallocateRaw(address);
}
}
