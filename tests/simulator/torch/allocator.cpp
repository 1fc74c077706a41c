// The caching allocator, with libtorch's size classes, and its alternatives.
#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <new>
#include <set>

#include "runtime/runtime.h"
#include "torch/torch.hpp"

namespace c10::cuda
{
namespace
{

constexpr size_t MIB = 1 << 20;
constexpr size_t MIN_BLOCK = 512;
constexpr size_t MAX_SMALL_BLOCK = MIB;
constexpr size_t MAX_SHARING_BLOCK = 10 * MIB;
constexpr size_t SMALL_SEGMENT = 2 * MIB;
constexpr size_t LARGE_SEGMENT = 20 * MIB;
constexpr size_t EXPANDABLE_ADDRESSES = 200000 * MIB;
constexpr int MAX_DEVICES = 8;

enum class Backend { native, expandable, async };

bool cache_enabled = true;
void (*free_memory_callback)();
std::mutex uncached_mutex;
std::set<void *> &uncached = *new std::set<void *>;

bool forceUncachedAllocator()
{
	static const char *value = std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
	static bool forced = value && std::strcmp(value, "1") == 0;
	return forced;
}

// The tracer tells the cache from this by how deep the calls go, so those are as in libtorch.
[[gnu::noinline]] void *uncachedAllocate(int device, size_t bytes)
{
	void *address = nullptr;
	cudaSetDevice(device);
	if (cudaMalloc(&address, bytes) != cudaSuccess)
		throw std::bad_alloc();
	std::lock_guard<std::mutex> guard(uncached_mutex);
	uncached.insert(address);
	return address;
}

bool uncachedDelete(void *address)
{
	std::lock_guard<std::mutex> guard(uncached_mutex);
	return uncached.erase(address) && cudaFree(address) == cudaSuccess;
}

Backend chooseBackend()
{
	const char *settings = std::getenv("PYTORCH_CUDA_ALLOC_CONF");
	if (settings && std::strstr(settings, "backend:cudaMallocAsync"))
		return Backend::async;
	if (settings && std::strstr(settings, "expandable_segments:True"))
		return Backend::expandable;
	return Backend::native;
}

size_t roundUp(size_t bytes, size_t step)
{
	return (bytes + step - 1) / step * step;
}

template <typename Function> Function *driver(const char *name)
{
	void *found = nullptr;
	cudaGetDriverEntryPointByVersion(name, &found, 10020, 0, nullptr);
	return reinterpret_cast<Function *>(found);
}

struct Segment {
	uintptr_t start;
	size_t bytes;
	bool small;
	std::map<uintptr_t, size_t> blocks;
	std::map<uintptr_t, CUmemGenericAllocationHandle> pages; // if it is expandable

	size_t pageBytes() const
	{
		return small ? SMALL_SEGMENT : LARGE_SEGMENT;
	}

	// The first hole that is large enough, or one of size 0.
	std::pair<uintptr_t, size_t> hole(size_t wanted) const
	{
		uintptr_t from = start;
		for (auto [address, size] : blocks) {
			if (address - from >= wanted)
				return { from, address - from };
			from = address + size;
		}
		size_t rest = start + bytes - from;
		return { from, rest >= wanted ? rest : 0 };
	}

	bool isUsed(uintptr_t from, size_t size) const
	{
		auto after = blocks.lower_bound(from + size);
		return after != blocks.begin() && (--after, after->first + after->second > from);
	}
};

} // namespace

class DeviceCachingAllocator
{
      public:
	std::mutex mutex;
	int device = 0;
	size_t allocated = 0;
	size_t reserved = 0;

	[[gnu::noinline]] void *malloc(size_t requested)
	{
		size_t bytes = roundUp(requested ? requested : 1, MIN_BLOCK);
		uintptr_t address = tryMalloc(bytes);
		if (!address && isCaching()) {
			emptyCache();
			address = tryMalloc(bytes);
		}
		if (!address) {
			if (isCaching())
				reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), allocated,
							    reserved, where());
			throw std::bad_alloc();
		}
		sizes[address] = bytes;
		allocated += bytes;
		report(address, static_cast<int64_t>(bytes));
		return reinterpret_cast<void *>(address);
	}

	void free(void *pointer)
	{
		auto address = reinterpret_cast<uintptr_t>(pointer);
		size_t bytes = sizes.extract(address).mapped();
		allocated -= bytes;
		for (Segment &segment : segments)
			segment.blocks.erase(address);
		if (backend == Backend::async)
			cudaFreeAsync(pointer, nullptr);
		report(address, -static_cast<int64_t>(bytes));
	}

	void emptyCache()
	{
		if (pool) {
			cudaMemPoolTrimTo(pool, 0);
			cudaMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
						&reserved);
		}
		for (auto segment = segments.begin(); segment != segments.end();) {
			if (backend == Backend::expandable) {
				unmapUnused(*segment++);
			} else if (segment->blocks.empty()) {
				cudaFree(reinterpret_cast<void *>(segment->start));
				reserved -= segment->bytes;
				segment = segments.erase(segment);
			} else {
				++segment;
			}
		}
	}

      private:
	Backend backend = chooseBackend();
	std::list<Segment> segments;
	std::map<uintptr_t, size_t> sizes;
	void *pool = nullptr;

	bool isCaching() const
	{
		return backend == Backend::native || backend == Backend::expandable;
	}

	Device where() const
	{
		return { Device::CUDA, static_cast<int8_t>(device) };
	}

	void report(uintptr_t address, int64_t change) const
	{
		if (isCaching())
			reportMemoryUsageToProfiler(reinterpret_cast<void *>(address), change,
						    allocated, reserved, where());
	}

	// May round the size up, where what is left of a hole is not worth keeping.
	uintptr_t tryMalloc(size_t &bytes)
	{
		if (!isCaching())
			return fromDriver(bytes);
		bool small = bytes <= MAX_SMALL_BLOCK;
		Segment *segment = bestFit(bytes, small);
		if (!segment)
			segment = addSegment(bytes, small);
		if (!segment)
			return 0;
		auto [address, room] = segment->hole(bytes);
		if (!room ||
		    (backend == Backend::expandable && !mapPages(*segment, address, bytes)))
			return 0;
		if (!small && backend == Backend::native && room - bytes <= MAX_SMALL_BLOCK)
			bytes = room;
		segment->blocks[address] = bytes;
		return address;
	}

	uintptr_t fromDriver(size_t bytes)
	{
		void *address = nullptr;
		uint64_t keep_all = UINT64_MAX;
		if (!pool && cudaDeviceGetDefaultMemPool(&pool, device) == cudaSuccess)
			cudaMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
		cudaMallocAsync(&address, bytes, nullptr);
		cudaMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
		return reinterpret_cast<uintptr_t>(address);
	}

	Segment *bestFit(size_t bytes, bool small)
	{
		Segment *best = nullptr;
		size_t best_room = SIZE_MAX;
		for (Segment &segment : segments) {
			size_t room = segment.small == small ? segment.hole(bytes).second : 0;
			if (room && room < best_room) {
				best = &segment;
				best_room = room;
			}
		}
		return best;
	}

	[[gnu::noinline]] Segment *addSegment(size_t block_bytes, bool small)
	{
		Segment segment{ 0, small ? SMALL_SEGMENT : LARGE_SEGMENT, small, {}, {} };
		if (backend == Backend::expandable) {
			CUdeviceptr start = 0;
			segment.bytes = EXPANDABLE_ADDRESSES;
			if (block_bytes <= segment.bytes)
				driver<decltype(cuMemAddressReserve)>("cuMemAddressReserve")(
					&start, segment.bytes, 0, 0, 0);
			segment.start = start;
		} else {
			void *start = nullptr;
			if (block_bytes >= MAX_SHARING_BLOCK)
				segment.bytes = roundUp(block_bytes, SMALL_SEGMENT);
			if (cudaMalloc(&start, segment.bytes) == cudaSuccess)
				reserved += segment.bytes;
			segment.start = reinterpret_cast<uintptr_t>(start);
		}
		return segment.start ? &segments.emplace_back(segment) : nullptr;
	}

	bool mapPages(Segment &segment, uintptr_t address, size_t bytes)
	{
		static auto *create = driver<decltype(cuMemCreate)>("cuMemCreate");
		static auto *map = driver<decltype(cuMemMap)>("cuMemMap");
		CUmemAllocationProp properties{};
		properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
		properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
		properties.location.id = device;

		size_t step = segment.pageBytes();
		for (uintptr_t page = address - (address - segment.start) % step;
		     page < address + bytes; page += step) {
			CUmemGenericAllocationHandle handle = 0;
			if (segment.pages.count(page))
				continue;
			if (create(&handle, step, &properties, 0) != CUDA_SUCCESS) {
				unmapUnused(segment);
				return false;
			}
			map(page, step, 0, handle, 0);
			segment.pages[page] = handle;
			reserved += step;
		}
		return true;
	}

	void unmapUnused(Segment &segment)
	{
		static auto *unmap = driver<decltype(cuMemUnmap)>("cuMemUnmap");
		static auto *release = driver<decltype(cuMemRelease)>("cuMemRelease");
		for (auto page = segment.pages.begin(); page != segment.pages.end();) {
			if (segment.isUsed(page->first, segment.pageBytes())) {
				++page;
				continue;
			}
			unmap(page->first, segment.pageBytes());
			release(page->second);
			reserved -= segment.pageBytes();
			page = segment.pages.erase(page);
		}
	}
};

namespace
{

// Locks one GPU's allocator and makes that GPU current. The allocators are never destroyed, since
// tensors may be freed very late.
struct Locked {
	DeviceCachingAllocator &allocator;
	std::lock_guard<std::mutex> guard;

	explicit Locked(int device) : allocator(of(device)), guard(allocator.mutex)
	{
		allocator.device = device;
		cudaSetDevice(device);
	}

	static DeviceCachingAllocator &of(int device)
	{
		static auto *allocators = new DeviceCachingAllocator[MAX_DEVICES];
		return allocators[device % MAX_DEVICES];
	}
};

} // namespace

void *allocate(int device, size_t bytes)
{
	if (forceUncachedAllocator() || !cache_enabled)
		return uncachedAllocate(device, bytes);
	if (free_memory_callback)
		free_memory_callback();
	return Locked(device).allocator.malloc(bytes);
}

void setFreeMemoryCallback(void (*callback)())
{
	free_memory_callback = callback;
}

void enable(bool value)
{
	cache_enabled = value;
}

void release(int device, void *address)
{
	if (!uncachedDelete(address))
		Locked(device).allocator.free(address);
}

void emptyCache(int device)
{
	Locked(device).allocator.emptyCache();
}

size_t allocatedBytes(int device)
{
	return Locked(device).allocator.allocated;
}

size_t reservedBytes(int device)
{
	return Locked(device).allocator.reserved;
}

} // namespace c10::cuda
