/* Stands in for libcublas. Like the real one it has its own copy of the runtime, and a handle takes
 * 64 MiB in three buffers. */
#include <stdlib.h>

#include "machine.h"
#include "runtime/runtime.h"

enum { SUCCESS = 0, ALLOCATION_FAILED = 3, BUFFERS = 3 };

struct handle {
	void *buffers[BUFFERS];
};

SIM_EXPORT int cublasCreate_v2(struct handle **created);
SIM_EXPORT int cublasDestroy_v2(struct handle *handle);

int cublasCreate_v2(struct handle **created)
{
	static const size_t sizes_mib[BUFFERS] = { 8, 24, 32 };
	struct handle *handle = calloc(1, sizeof(*handle));
	if (!handle)
		return ALLOCATION_FAILED;
	for (size_t i = 0; i < BUFFERS; i++) {
		if (cudaMalloc(&handle->buffers[i], sizes_mib[i] * SIM_MIB) != cudaSuccess) {
			cublasDestroy_v2(handle);
			return ALLOCATION_FAILED;
		}
	}
	*created = handle;
	return SUCCESS;
}

int cublasDestroy_v2(struct handle *handle)
{
	for (size_t i = 0; i < BUFFERS; i++)
		cudaFree(handle->buffers[i]);
	free(handle);
	return SUCCESS;
}
