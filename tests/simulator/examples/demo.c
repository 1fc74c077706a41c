/* A small image pipeline with one mistake: it forgets to free a buffer when it skips a frame.
 * It uses the driver API alone, and runs on a real GPU as well as on the simulator. */
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)
#define CHECK(call) check(call, #call)

enum { FRAMES = 8, CORRUPT_FRAME = 5 };

static void check(CUresult result, const char *call)
{
	const char *name = NULL;
	if (result == CUDA_SUCCESS)
		return;
	cuGetErrorName(result, &name);
	fprintf(stderr, "demo: %s: %s\n", call, name ? name : "unknown error");
	exit(EXIT_FAILURE);
}

static CUstream open_gpu(void)
{
	CUdevice device;
	CUcontext context;
	CHECK(cuInit(0));
	CHECK(cuDeviceGet(&device, 0));
	CHECK(cuDevicePrimaryCtxRetain(&context, device));
	CHECK(cuCtxSetCurrent(context));

	/* The pool keeps what is freed, so that later frames need not ask for it again. */
	CUmemoryPool pool;
	cuuint64_t keep_bytes = 256 * MIB;
	CHECK(cuDeviceGetDefaultMemPool(&pool, device));
	CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_bytes));

	CUstream stream;
	CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	return stream;
}

static bool process_frame(int frame, CUstream stream)
{
	CUdeviceptr pixels;
	CHECK(cuMemAlloc(&pixels, 24 * MIB));
	CHECK(cuMemsetD8(pixels, 0, 24 * MIB));
	if (frame == CORRUPT_FRAME)
		return false; /* the mistake */

	CUdeviceptr scratch;
	CHECK(cuMemAllocAsync(&scratch, 90 * MIB, stream));
	CHECK(cuMemFreeAsync(scratch, stream));
	CHECK(cuStreamSynchronize(stream));
	CHECK(cuMemFree(pixels));
	return true;
}

int main(void)
{
	CUstream stream = open_gpu();
	CUdeviceptr weights;
	CHECK(cuMemAlloc(&weights, 128 * MIB));

	int done = 0;
	for (int frame = 0; frame < FRAMES; frame++)
		done += process_frame(frame, stream);
	printf("demo: processed %d of %d frames\n", done, FRAMES);

	CHECK(cuMemFree(weights));
	CHECK(cuStreamDestroy(stream));
	return EXIT_SUCCESS;
}
