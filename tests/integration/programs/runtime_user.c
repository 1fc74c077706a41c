/* A program on the runtime API. It is built with the shared runtime and with the static one. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime/runtime.h"
#include "support.h"

enum { THREADS = 8, ROUNDS = 500, OUT_OF_MEMORY_STATUS = 7 };

static const struct cudaChannelFormatDesc floats = { .x = 32 };

struct holdings {
	void *plain, *pitched, *managed, *pinned, *mapped, *array, *mipmap;
	void *async, *async_ptsz, *pooled, *last;
	struct cudaPitchedPtr volume;
};

static struct holdings hold_everything(void)
{
	struct holdings h;
	struct cudaExtent box = { 1000, 32, 32 };
	struct cudaExtent square = { 512, 512, 0 };
	size_t pitch;
	void *pool;
	CHECK(cudaMalloc(&h.plain, 3 * MIB + 1));			   /* @plain */
	CHECK(cudaMallocPitch(&h.pitched, &pitch, 1000, 2048));		   /* @pitched */
	CHECK(cudaMalloc3D(&h.volume, box));				   /* @volume */
	CHECK(cudaMallocManaged(&h.managed, 5 * MIB, 1));		   /* @managed */
	CHECK(cudaMallocHost(&h.pinned, 6 * MIB));			   /* @pinned */
	CHECK(cudaHostAlloc(&h.mapped, 7 * MIB, 0));			   /* @mapped */
	CHECK(cudaMallocArray(&h.array, &floats, 1000, 1000, 0));	   /* @array */
	CHECK(cudaMallocMipmappedArray(&h.mipmap, &floats, square, 2, 0)); /* @mipmap */
	CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
	CHECK(cudaMallocAsync(&h.async, 8 * MIB, NULL));		    /* @async */
	CHECK(cudaMallocAsync_ptsz(&h.async_ptsz, 9 * MIB, NULL));	    /* @async_ptsz */
	CHECK(cudaMallocFromPoolAsync(&h.pooled, 10 * MIB, pool, NULL));    /* @pooled */
	CHECK(cudaMallocFromPoolAsync_ptsz(&h.last, 11 * MIB, pool, NULL)); /* @pooled_ptsz */
	return h;
}

static void keep_everything(void)
{
	hold_everything();
}

static void free_everything(void)
{
	struct holdings h = hold_everything();
	CHECK(cudaFree(h.plain));
	CHECK(cudaFree(h.pitched));
	CHECK(cudaFree(h.volume.ptr));
	CHECK(cudaFree(h.managed));
	CHECK(cudaFreeHost(h.pinned));
	CHECK(cudaFreeHost(h.mapped));
	CHECK(cudaFreeArray(h.array));
	CHECK(cudaFreeMipmappedArray(h.mipmap));
	CHECK(cudaFreeAsync(h.async, NULL));
	CHECK(cudaFreeAsync_ptsz(h.async_ptsz, NULL));
	CHECK(cudaFreeAsync(h.pooled, NULL));
	CHECK(cudaFree(h.last));
	CHECK(cudaFree(NULL));
	CHECK(cudaDeviceSynchronize());
}

static void forget_one(void)
{
	void *freed;
	void *forgotten;
	CHECK(cudaMalloc(&freed, 64 * MIB));	 /* @freed */
	CHECK(cudaMalloc(&forgotten, 12 * MIB)); /* @forgotten */
	CHECK(cudaFree(freed));
	fact("address", (long long)forgotten);
}

static void reset_device(void)
{
	void *buffer;
	CHECK(cudaMalloc(&buffer, 12 * MIB)); /* @swept */
	CHECK(cudaDeviceReset());
}

static void free_twice(void)
{
	void *buffer;
	CHECK(cudaMalloc(&buffer, 4 * MIB)); /* @twice_allocated */
	CHECK(cudaFree(buffer));	     /* @first_free */
	fact("result", cudaFree(buffer));    /* @second_free */
}

static void free_interior(void)
{
	char *buffer;
	CHECK(cudaMalloc((void **)&buffer, 4 * MIB));
	fact("result", cudaFree(buffer + 256)); /* @interior_free */
	CHECK(cudaFree(buffer));
}

static void free_stranger(void)
{
	static char on_host;
	CHECK(cudaFree(NULL));
	fact("result", cudaFree(&on_host)); /* @stranger_free */
}

static void free_by_wrong_call(void)
{
	void *pinned;
	CHECK(cudaMallocHost(&pinned, MIB));
	fact("result", cudaFree(pinned)); /* @wrong_free */
	CHECK(cudaFreeHost(pinned));
}

static void *churn(void *unused)
{
	void *kept;
	for (size_t round = 0; round < ROUNDS; round++) {
		void *buffer;
		CHECK(cudaMalloc(&buffer, round % 2 ? 4096 : 4 * MIB)); /* @churned */
		CHECK(cudaFree(buffer));
	}
	CHECK(cudaMalloc(&kept, 2 * MIB)); /* @kept_by_thread */
	return unused;
}

static void use_threads(void)
{
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, NULL));
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_join(threads[i], NULL));
}

static void rise_and_fall(void)
{
	void *base;
	void *spike;
	void *later;
	CHECK(cudaMalloc(&base, 100 * MIB));  /* @base */
	CHECK(cudaMalloc(&spike, 900 * MIB)); /* @spike */
	CHECK(cudaFree(spike));
	CHECK(cudaMalloc(&later, 200 * MIB)); /* @later */
	CHECK(cudaFree(later));
	CHECK(cudaFree(base));
}

enum habit { KEEPS_EACH, FORGETS_EACH, FREES_EACH, REUSES_ONE };

static void serve(enum habit habit)
{
	enum { REQUESTS = 40 };
	void *buffers[REQUESTS] = { 0 };
	for (size_t i = 0; i < REQUESTS; i++) {
		void *scratch;
		if (habit != REUSES_ONE || !i)
			CHECK(cudaMalloc(&buffers[i], MIB));
		CHECK(cudaMalloc(&scratch, MIB));
		CHECK(cudaFree(scratch));
		if (habit == FREES_EACH) {
			CHECK(cudaFree(buffers[i]));
			buffers[i] = NULL;
		}
	}
	for (size_t i = 0; i < REQUESTS && habit != FORGETS_EACH; i++)
		CHECK(cudaFree(buffers[i]));
}

static void keep_each(void)
{
	serve(KEEPS_EACH);
}

static void forget_each(void)
{
	serve(FORGETS_EACH);
}

static void free_each(void)
{
	serve(FREES_EACH);
}

static void reuse_one(void)
{
	serve(REUSES_ONE);
}

static void ask_too_much(void)
{
	void *buffer;
	fact("result", cudaMalloc(&buffer, 100000 * MIB)); /* @too_much */
	exit(OUT_OF_MEMORY_STATUS);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "keep-everything", keep_everything },
		{ "free-everything", free_everything },
		{ "forget-one", forget_one },
		{ "reset-device", reset_device },
		{ "free-twice", free_twice },
		{ "free-interior", free_interior },
		{ "free-stranger", free_stranger },
		{ "free-by-wrong-call", free_by_wrong_call },
		{ "use-threads", use_threads },
		{ "rise-and-fall", rise_and_fall },
		{ "keep-each", keep_each },
		{ "forget-each", forget_each },
		{ "free-each", free_each },
		{ "reuse-one", reuse_one },
		{ "ask-too-much", ask_too_much },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
