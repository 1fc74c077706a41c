/* Stands in for libcudart, and reaches the driver by the same route: dlopen, one dlsym for
 * cuGetProcAddress, and everything else from that. */
#include "runtime/runtime.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "machine.h"

#ifndef SIM_RUNTIME_VERSION
#define SIM_RUNTIME_VERSION 13000
#endif

enum { INSUFFICIENT_DRIVER = 35, NEEDS_NEWER_DRIVER = 36 };

typedef int resolver_fn(const char *name, void **found, int version, uint64_t flags, int *status);

static struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define FUNCTION(field, name, version, flags, parameters) int(*field) parameters;
#include "runtime/driver.def"
#undef FUNCTION
} driver;

static resolver_fn *resolve;
static _Atomic int state = INSUFFICIENT_DRIVER;
static _Atomic unsigned long mallocs;
static CUcontext primaries[SIM_MAX_GPUS];
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int current_device;

/* From here on no call reaches the driver, not even from the destructor of a global object. */
static void unload(void)
{
	state = cudaErrorCudartUnloading;
}

static void load(void)
{
	void *handle = dlopen("libcuda.so.1", RTLD_NOW);
	if (!handle)
		return;
	int version = 12000;
	resolve = (resolver_fn *)dlsym(handle, "cuGetProcAddress_v2");
	if (!resolve) {
		version = 11030;
		resolve = (resolver_fn *)dlsym(handle, "cuGetProcAddress");
	}
	if (!resolve)
		return;

	/* The real one opens with these two requests as well. */
	void *found = NULL;
	resolve("", &found, 0, 0, NULL);
	if (resolve("cuGetProcAddress", &found, version, 0, NULL) != CUDA_SUCCESS || !found)
		return;
	resolve = (resolver_fn *)found;
#define FUNCTION(field, name, version, flags, parameters) \
	resolve(name, (void **)&driver.field, version, flags, NULL);
#include "runtime/driver.def"
#undef FUNCTION
	state = driver.init(0);
	atexit(unload);
}

static int need_driver(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	return state;
}

static int use_primary(void)
{
	CUcontext *primary = &primaries[current_device];
	pthread_mutex_lock(&primaries_lock);
	int error = *primary ? cudaSuccess : driver.retain(primary, current_device);
	CUcontext context = *primary;
	pthread_mutex_unlock(&primaries_lock);
	return error ? error : driver.set_context(context);
}

/* The first call that needs a context makes one. */
static int need_context(void)
{
	CUdevice device;
	int error = need_driver();
	if (error || driver.context_device(&device) == CUDA_SUCCESS)
		return error;
	return use_primary();
}

/* These give the first error of the two steps. */
#define WITH_DRIVER(call) (need_driver() ?: (call))
#define WITH_CONTEXT(call) (need_context() ?: (call))

int cudaRuntimeGetVersion(int *version)
{
	*version = SIM_RUNTIME_VERSION;
	return cudaSuccess;
}

unsigned long simRuntimeMallocs(void)
{
	return mallocs;
}

int cudaGetDriverEntryPointByVersion(const char *name, void **found, unsigned version,
				     unsigned long long flags, int *status)
{
	return WITH_DRIVER(resolve(name, found, (int)version, flags, status));
}

int cudaSetDevice(int device)
{
	return WITH_DRIVER(driver.device_get(&current_device, device)) ?: use_primary();
}

int cudaDeviceSynchronize(void)
{
	return WITH_CONTEXT(driver.synchronize());
}

int cudaDeviceReset(void)
{
	pthread_mutex_lock(&primaries_lock);
	primaries[current_device] = NULL;
	pthread_mutex_unlock(&primaries_lock);
	return WITH_DRIVER(driver.reset(current_device));
}

int cudaDeviceSetLimit(int limit, size_t value)
{
	return WITH_CONTEXT(driver.set_limit(limit, value));
}

int cudaStreamCreate(void **stream)
{
	return WITH_CONTEXT(driver.stream_create(stream, 0));
}

int cudaStreamDestroy(void *stream)
{
	return WITH_CONTEXT(driver.stream_destroy(stream));
}

int cudaMalloc(void **address, size_t bytes)
{
	mallocs++;
	*address = NULL;
	return WITH_CONTEXT(bytes ? driver.alloc(address, bytes) : cudaSuccess);
}

int cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
{
	return WITH_CONTEXT(driver.alloc_pitch(address, pitch, width, height, sizeof(int)));
}

int cudaMalloc3D(struct cudaPitchedPtr *pitched, struct cudaExtent size)
{
	*pitched = (struct cudaPitchedPtr){ .xsize = size.width, .ysize = size.height };
	return WITH_CONTEXT(driver.alloc_pitch(&pitched->ptr, &pitched->pitch, size.width,
					       size.height * size.depth, sizeof(int)));
}

int cudaMallocManaged(void **address, size_t bytes, unsigned flags)
{
	return WITH_CONTEXT(driver.alloc_managed(address, bytes, flags));
}

int cudaMallocHost(void **address, size_t bytes)
{
	return WITH_CONTEXT(driver.alloc_host(address, bytes, 0));
}

int cudaHostAlloc(void **address, size_t bytes, unsigned flags)
{
	return WITH_CONTEXT(driver.alloc_host(address, bytes, flags));
}

static CUDA_ARRAY3D_DESCRIPTOR describe(const struct cudaChannelFormatDesc *format,
					struct cudaExtent size)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {
		.Width = size.width,
		.Height = size.height,
		.Depth = size.depth,
		.Format = CU_AD_FORMAT_UNSIGNED_INT32,
		.NumChannels = 1U + (format->y > 0) + (format->z > 0) + (format->w > 0),
	};
	if (format->x < 32)
		shape.Format =
			format->x == 8 ? CU_AD_FORMAT_UNSIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT16;
	return shape;
}

int cudaMallocArray(void **array, const struct cudaChannelFormatDesc *format, size_t width,
		    size_t height, unsigned flags)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = describe(format, (struct cudaExtent){ width, height, 0 });
	shape.Flags = flags;
	return WITH_CONTEXT(driver.array_create(array, &shape));
}

int cudaMallocMipmappedArray(void **array, const struct cudaChannelFormatDesc *format,
			     struct cudaExtent size, unsigned levels, unsigned flags)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = describe(format, size);
	shape.Flags = flags;
	return WITH_CONTEXT(driver.mipmap_create(array, &shape, levels));
}

int cudaFree(void *address)
{
	return WITH_CONTEXT(address ? driver.free_device(address) : cudaSuccess);
}

int cudaFreeHost(void *address)
{
	return WITH_CONTEXT(driver.free_host(address));
}

int cudaFreeArray(void *array)
{
	return WITH_CONTEXT(driver.array_destroy(array));
}

int cudaFreeMipmappedArray(void *array)
{
	return WITH_CONTEXT(driver.mipmap_destroy(array));
}

int cudaMallocAsync(void **address, size_t bytes, void *stream)
{
	return WITH_CONTEXT(driver.alloc_async(address, bytes, stream));
}

int cudaMallocAsync_ptsz(void **address, size_t bytes, void *stream)
{
	return WITH_CONTEXT(driver.alloc_async_ptsz(address, bytes, stream));
}

int cudaMallocFromPoolAsync(void **address, size_t bytes, void *pool, void *stream)
{
	return WITH_CONTEXT(driver.alloc_from_pool(address, bytes, pool, stream));
}

int cudaMallocFromPoolAsync_ptsz(void **address, size_t bytes, void *pool, void *stream)
{
	return WITH_CONTEXT(driver.alloc_from_pool_ptsz(address, bytes, pool, stream));
}

int cudaFreeAsync(void *address, void *stream)
{
	return WITH_CONTEXT(driver.free_async(address, stream));
}

int cudaFreeAsync_ptsz(void *address, void *stream)
{
	return WITH_CONTEXT(driver.free_async_ptsz(address, stream));
}

int cudaDeviceGetDefaultMemPool(void **pool, int device)
{
	return WITH_DRIVER(driver.default_pool(pool, device));
}

int cudaMemPoolSetAttribute(void *pool, int which, void *value)
{
	return WITH_DRIVER(driver.pool_set(pool, which, value));
}

int cudaMemPoolGetAttribute(void *pool, int which, void *value)
{
	return WITH_DRIVER(driver.pool_get(pool, which, value));
}

int cudaMemPoolTrimTo(void *pool, size_t keep_bytes)
{
	return WITH_DRIVER(driver.pool_trim(pool, keep_bytes));
}

static int need_libraries(void)
{
	return WITH_DRIVER(driver.library_load ? cudaSuccess : NEEDS_NEWER_DRIVER);
}

int cudaLibraryLoadData(void **library, const void *image, void *jit, void **jit_values,
			unsigned jit_count, void *options, void **values, unsigned count)
{
	return need_libraries()
		       ?: driver.library_load(library, image, jit, jit_values, jit_count, options,
					      values, count);
}

int cudaLibraryGetKernel(void **kernel, void *library, const char *name)
{
	return need_libraries() ?: driver.library_kernel(kernel, library, name);
}

int cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		     size_t shared_bytes, void *stream)
{
	return WITH_CONTEXT(driver.launch(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
					  (unsigned)shared_bytes, stream, arguments, NULL));
}
