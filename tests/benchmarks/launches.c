/* Times cuLaunchKernel through the library's hook and past it, by turns in one process. Run it
 * with the library preloaded, on a real GPU. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#include "timing.h"

enum { TURNS = 4000, LAUNCHES = 64 };

#define FIND(name) ((__typeof__(&(name)))dlsym(driver, #name))

static const char code[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
			   ".visible .entry idle() { ret; }\n";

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

	static double bare[TURNS];
	static double added[TURNS];
	for (int turn = 0; turn < TURNS; turn++) {
		double taken[2];
		for (int i = 0; i < 2; i++) {
			int which = (turn + i) % 2;
			FIND(cuCtxSynchronize)();
			double start = seconds();
			for (int j = 0; j < LAUNCHES; j++)
				if (launch[which](kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL))
					return EXIT_FAILURE;
			taken[which] = (seconds() - start) / LAUNCHES * 1e9;
		}
		bare[turn] = taken[0];
		added[turn] = taken[1] - taken[0];
	}
	printf("%f %f\n", median(bare, TURNS), median(added, TURNS));
	return EXIT_SUCCESS;
}
