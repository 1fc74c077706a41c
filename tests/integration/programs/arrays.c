/* Makes stream-ordered arrays, and counts how often the tracer's lock is taken meanwhile. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include "support.h"

/* Too few to fill the journal. */
enum { WARM_ROUNDS = 10, ROUNDS = 200 };

static __thread long long locks;

/* The tracer begins each taking of its lock with this, and the simulator never calls it. */
int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	static int (*real)(pthread_mutex_t *);
	if (!real)
		real = dlsym(RTLD_NEXT, "pthread_mutex_trylock");
	locks++;
	return real(mutex);
}

static void make_array(CUmemoryPool pool, CUstream stream)
{
	CUdeviceptr array;
	CHECK(pool ? cuMemAllocFromPoolAsync(&array, MIB, pool, stream)
		   : cuMemAllocAsync(&array, MIB, stream));
	CHECK(cuMemFreeAsync(array, stream));
}

static void make_buffer(CUmemoryPool pool, CUstream stream)
{
	CUdeviceptr buffer;
	REQUIRE(!pool && !stream);
	CHECK(cuMemAlloc(&buffer, MIB));
	CHECK(cuMemFree(buffer));
}

static void count(const char *name, void (*make)(CUmemoryPool, CUstream), CUmemoryPool pool,
		  CUstream stream)
{
	for (int round = -WARM_ROUNDS; round < ROUNDS; round++) {
		if (!round)
			locks = 0;
		make(pool, stream);
	}
	fact(name, locks);
}

static void count_locks(void)
{
	CUcontext context;
	CUstream stream;
	CUmemoryPool pool;
	CUdeviceptr refused;
	CUmemPoolProps properties = { .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
				      .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuStreamCreate(&stream, 0));
	CHECK(cuMemPoolCreate(&pool, &properties));

	count("default_stream", make_array, NULL, NULL);
	count("stream", make_array, NULL, stream);
	count("pool", make_array, pool, stream);
	REQUIRE(cuMemAllocAsync(&refused, 1000000 * MIB, stream) == CUDA_ERROR_OUT_OF_MEMORY);
	count("after_failure", make_array, pool, stream);
	count("buffer", make_buffer, NULL, NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { { "count-locks", count_locks } };
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
