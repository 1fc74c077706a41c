/* The native half of simcupy: an extension module with CuPy's name, which calls the driver. */
#include <cuda.h>

/* A PyModuleDef, whose layout is part of the stable ABI. */
static struct {
	long references;
	void *base[4];
	const char *name;
	void *rest[7];
} definition = { .references = 1, .name = "memory" };

void *PyModuleDef_Init(void *module);

void *PyInit_memory(void)
{
	return PyModuleDef_Init(&definition);
}

CUdeviceptr simTake(size_t bytes)
{
	CUdeviceptr address;
	return cuMemAlloc(&address, bytes) == CUDA_SUCCESS ? address : 0;
}
