// Has a real CPU build of PyTorch report its tensors as CUDA's allocator would, so that what we
// make of real stacks, graphs and modules can be tested with no GPU. Preload it after the tracer.
// There is no pool and no fragmentation. SIMTORCH_LIMIT_MIB makes requests fail.
#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace c10
{
struct Device {
	int8_t type;
	int8_t index;
};
void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device) __attribute__((weak));
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) __attribute__((weak));

static constexpr Device gpu = { 1, 0 };
static constexpr size_t alignment = 64;
static std::atomic<size_t> in_use;

void *alloc_cpu(size_t bytes)
{
	static const char *const limit = getenv("SIMTORCH_LIMIT_MIB");
	if (!bytes)
		return nullptr;
	if (limit && in_use + bytes > strtoull(limit, nullptr, 10) << 20) {
		reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), 0, 0, gpu);
		throw std::bad_alloc();
	}
	void *block = memalign(alignment, bytes);
	in_use += malloc_usable_size(block);
	reportMemoryUsageToProfiler(block, static_cast<int64_t>(bytes), 0, 0, gpu);
	return block;
}

void free_cpu(void *block)
{
	if (!block)
		return;
	in_use -= malloc_usable_size(block);
	reportMemoryUsageToProfiler(block, -1, 0, 0, gpu);
	free(block);
}
} // namespace c10
