/* Stands in for the part of libtorch that takes cuBLAS's workspace from the pool on first use. */
#include <cstddef>

using allocator = void *(int device, size_t bytes);

namespace at::cuda
{

__attribute__((noinline)) void *getCurrentCUDABlasHandle(allocator *allocate)
{
	static void *workspace = allocate(0, 32 << 20);
	return workspace;
}

} // namespace at::cuda

extern "C" void matmul(allocator *allocate)
{
	at::cuda::getCurrentCUDABlasHandle(allocate);
}
