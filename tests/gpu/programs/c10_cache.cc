// Leaves a block in libtorch's cache, with no Python. With an argument it then empties the cache.
#include <c10/cuda/CUDACachingAllocator.h>

int main(int count, char **)
{
	namespace allocator = c10::cuda::CUDACachingAllocator;
	allocator::init(1);
	allocator::raw_delete(allocator::raw_alloc(400 << 20));
	if (count > 1)
		c10::cuda::CUDACachingAllocator::emptyCache();
}
