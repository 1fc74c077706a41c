// Stands in for librmm 26, which exports its resources.
#include <cuda.h>

namespace rmm::mr
{

struct cuda_memory_resource {
	static CUdeviceptr allocate(size_t bytes);
};

struct pool_memory_resource_impl {
	static CUdeviceptr block_from_upstream(size_t bytes);
};

CUdeviceptr cuda_memory_resource::allocate(size_t bytes)
{
	CUdeviceptr address = 0;
	cuMemAlloc(&address, bytes);
	return address;
}

CUdeviceptr pool_memory_resource_impl::block_from_upstream(size_t bytes)
{
	return cuda_memory_resource::allocate(bytes);
}

} // namespace rmm::mr

extern "C" CUdeviceptr simAllocate(bool for_pool, size_t bytes)
{
	return for_pool ? rmm::mr::pool_memory_resource_impl::block_from_upstream(bytes)
			: rmm::mr::cuda_memory_resource::allocate(bytes);
}
