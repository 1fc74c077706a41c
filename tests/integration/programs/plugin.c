/* Built several times, with another size of frame, name of function and runtime. */
#include <dlfcn.h>

#include "runtime/runtime.h"
#include "support.h"

long allocate(void);
long finds_itself(void);
long next_skips_itself(void);
long calls_back_first(long (*callback)(void));
long calls_back_second(long (*callback)(void));

__attribute__((noinline)) static long WORKER(void)
{
	volatile char padding[FRAME_BYTES];
	void *buffer;
	padding[0] = 0;
	int error = cudaMalloc(&buffer, BUFFER_MIB * MIB); /* @in_plugin */
	return error + padding[0];
}

long allocate(void)
{
	volatile long error = WORKER();
	return error;
}

/* Their frames are of one size. */
long calls_back_first(long (*callback)(void))
{
	return callback() + 1;
}

long calls_back_second(long (*callback)(void))
{
	return callback() + 2;
}

/* Both answers depend on dlsym seeing this library as its caller. */
long finds_itself(void)
{
	return dlsym(RTLD_DEFAULT, "finds_itself") == (void *)finds_itself;
}

long next_skips_itself(void)
{
	return !dlsym(RTLD_NEXT, "finds_itself") && dlsym(RTLD_NEXT, "simRuntimeMallocs");
}
