/* Times cuLaunchKernel through the library's hook and past it, by turns in one process. Run it
 * with the library preloaded, on a real GPU. Like PyTorch's, the kernel takes a count, three
 * pointers in a structure, and 200 bytes of sizes and strides. Each launch names other buffers, and
 * one of the pointers is into the middle of its buffer. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#include "timing.h"

enum { TURNS = 4000, LAUNCHES = 64, BUFFERS = 1024, BUFFER_BYTES = 65536, SHAPE_NUMBERS = 50 };

#define FIND(name) ((__typeof__(&(name)))dlsym(driver, #name))

/* The comment in it is the same kernel for the simulator. */
static const char code[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
			   "/*\nkernel idle 0 takes 4 24 200\n*/\n"
			   ".visible .entry idle(.param .u32 count, .param .align 8 .b8 data[24],\n"
			   "                     .param .align 8 .b8 shape[200]) { ret; }\n";

static CUdeviceptr buffers[BUFFERS];

static CUresult launch_next(__typeof__(&cuLaunchKernel) launch, CUfunction kernel)
{
	static unsigned count;
	static unsigned shape[SHAPE_NUMBERS] = { 3, 1024, 16, 4096, 1, 64, 4 };
	CUdeviceptr data[] = { buffers[count % BUFFERS], buffers[count * 7 % BUFFERS],
			       buffers[count * 31 % BUFFERS] + BUFFER_BYTES / 2 };
	count++;
	return launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &count, data, shape }, NULL);
}

int main(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	CUcontext context;
	CUmodule module;
	CUfunction kernel;
	if (!driver || FIND(cuInit)(0) || FIND(cuDevicePrimaryCtxRetain)(&context, 0) ||
	    FIND(cuCtxSetCurrent)(context) || FIND(cuModuleLoadData)(&module, code) ||
	    FIND(cuModuleGetFunction)(&kernel, module, "idle")) {
		fprintf(stderr, "launches: there is no GPU that can run a kernel\n");
		return EXIT_FAILURE;
	}
	void *(*libc_dlsym)(void *, const char *) = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
	__typeof__(&cuLaunchKernel) launch[] = { libc_dlsym(driver, "cuLaunchKernel"),
						 FIND(cuLaunchKernel) };
	if (launch[0] == launch[1]) {
		fprintf(stderr, "launches: the library is not preloaded\n");
		return EXIT_FAILURE;
	}

	for (size_t i = 0; i < BUFFERS; i++)
		if (FIND(cuMemAlloc_v2)(&buffers[i], BUFFER_BYTES))
			return EXIT_FAILURE;

	static double bare[TURNS];
	static double added[TURNS];
	for (int turn = 0; turn < TURNS; turn++) {
		double taken[2];
		for (int i = 0; i < 2; i++) {
			int which = (turn + i) % 2;
			FIND(cuCtxSynchronize)();
			double start = seconds();
			for (int j = 0; j < LAUNCHES; j++)
				if (launch_next(launch[which], kernel))
					return EXIT_FAILURE;
			taken[which] = (seconds() - start) / LAUNCHES * 1e9;
		}
		bare[turn] = taken[0];
		added[turn] = taken[1] - taken[0];
	}
	for (size_t i = 0; i < BUFFERS; i++)
		FIND(cuMemFree_v2)(buffers[i]);
	printf("%f %f\n", median(bare, TURNS), median(added, TURNS));
	return EXIT_SUCCESS;
}
