/* The part of the CUDA runtime that the stand-in has, with the real names and ABI. Results are the
 * real error numbers, and streams, pools, arrays and kernels are plain pointers. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { cudaSuccess = 0, cudaErrorMemoryAllocation = 2, cudaErrorCudartUnloading = 4 };

struct cudaPitchedPtr {
	void *ptr;
	size_t pitch, xsize, ysize;
};

struct cudaExtent {
	size_t width, height, depth;
};

struct cudaChannelFormatDesc {
	int x, y, z, w, f;
};

struct dim3 {
	unsigned x, y, z;
};

int cudaRuntimeGetVersion(int *version);
int cudaGetDriverEntryPointByVersion(const char *name, void **found, unsigned version,
				     unsigned long long flags, int *status);
int cudaSetDevice(int device);
int cudaDeviceSynchronize(void);
int cudaDeviceReset(void);
int cudaDeviceSetLimit(int limit, size_t value);
int cudaStreamCreate(void **stream);
int cudaStreamDestroy(void *stream);

int cudaMalloc(void **address, size_t bytes);
int cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height);
int cudaMalloc3D(struct cudaPitchedPtr *pitched, struct cudaExtent size);
int cudaMallocManaged(void **address, size_t bytes, unsigned flags);
int cudaMallocHost(void **address, size_t bytes);
int cudaHostAlloc(void **address, size_t bytes, unsigned flags);
int cudaMallocArray(void **array, const struct cudaChannelFormatDesc *format, size_t width,
		    size_t height, unsigned flags);
int cudaMallocMipmappedArray(void **array, const struct cudaChannelFormatDesc *format,
			     struct cudaExtent size, unsigned levels, unsigned flags);
int cudaFree(void *address);
int cudaFreeHost(void *address);
int cudaFreeArray(void *array);
int cudaFreeMipmappedArray(void *array);

int cudaMallocAsync(void **address, size_t bytes, void *stream);
int cudaMallocAsync_ptsz(void **address, size_t bytes, void *stream);
int cudaMallocFromPoolAsync(void **address, size_t bytes, void *pool, void *stream);
int cudaMallocFromPoolAsync_ptsz(void **address, size_t bytes, void *pool, void *stream);
int cudaFreeAsync(void *address, void *stream);
int cudaFreeAsync_ptsz(void *address, void *stream);
int cudaDeviceGetDefaultMemPool(void **pool, int device);
int cudaMemPoolSetAttribute(void *pool, int which, void *value);
int cudaMemPoolGetAttribute(void *pool, int which, void *value);
int cudaMemPoolTrimTo(void *pool, size_t keep_bytes);

/* The image is in the format of driver/code.h. */
int cudaLibraryLoadData(void **library, const void *image, void *jit, void **jit_values,
			unsigned jit_count, void *options, void **values, unsigned count);
int cudaLibraryGetKernel(void **kernel, void *library, const char *name);
int cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		     size_t shared_bytes, void *stream);

/* Not in the real one: how many calls of cudaMalloc reached this copy of the runtime. */
unsigned long simRuntimeMallocs(void);

#ifdef __cplusplus
}
#endif
