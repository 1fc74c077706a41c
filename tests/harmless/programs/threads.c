/* Threads that are in the tracer at once. The simulator's lock would order them and so hide a race
 * from ThreadSanitizer, which is why most of the work goes through a pool of the program's own. */
#include <dlfcn.h>
#include <gpumemtrace.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "common.h"
#include "runtime/runtime.h"

enum { THREADS = 6, BLOCKS = 64, BLOCK_BYTES = 512, MIN_ROUNDS = 30, SNAPSHOTS = 6 };

static atomic_bool stop;
static pthread_barrier_t line;

static bool keeps_going(size_t round)
{
	return round < MIN_ROUNDS || !atomic_load_explicit(&stop, memory_order_relaxed);
}

/* Each depth is a new stack, to be unwound and interned while others are recognised. */
static void carve(gpumemtrace_pool *pool, char *block, size_t depth)
{
	if (depth)
		carve(pool, block, depth - 1);
	else
		gpumemtrace_pool_alloc(pool, block, BLOCK_BYTES); /* @carved */
}

static void *use_pool(void *unused)
{
	pthread_barrier_wait(&line);
	gpumemtrace_pool *pool = gpumemtrace_pool_named("shared");
	char *segment;
	gpumemtrace_pool_grow_begin(pool);
	CHECK(cudaMalloc((void **)&segment, 2 * MIB));
	gpumemtrace_pool_grow_end(pool);
	for (size_t round = 0; keeps_going(round); round++) {
		for (size_t i = 0; i < BLOCKS; i++)
			carve(pool, segment + i * BLOCK_BYTES, (round + i) % 40);
		gpumemtrace_mark("round");
		for (size_t i = 0; i < BLOCKS; i++)
			gpumemtrace_pool_free(pool, segment + i * BLOCK_BYTES);
	}
	carve(pool, segment, 0);
	return unused;
}

static void *use_driver(void *unused)
{
	pthread_barrier_wait(&line);
	CUstream stream;
	use_gpu();
	CHECK(cuStreamCreate(&stream, 0));
	for (size_t round = 0; keeps_going(round); round++) {
		CUdeviceptr buffer;
		void *from_runtime;
		CHECK(cuMemAllocAsync(&buffer, MIB, stream));
		CHECK(cudaMalloc(&from_runtime, 3 * MIB));
		allocate_and_free();
		CHECK(cudaFree(from_runtime));
		CHECK(cuMemFreeAsync(buffer, stream));
		CHECK(cuStreamSynchronize(stream));
		REQUIRE(cuMemAlloc(&buffer, 1000000 * MIB) == CUDA_ERROR_OUT_OF_MEMORY);
	}
	return unused;
}

static _Atomic CUdeviceptr passed_on;

/* Each frees what another made, so addresses change hands all the time. Some frees are refused. */
static void *use_arrays(void *unused)
{
	pthread_barrier_wait(&line);
	use_gpu();
	for (size_t round = 0; keeps_going(round); round++) {
		for (size_t i = 0; i < BLOCKS; i++) {
			CUdeviceptr array;
			CHECK(cuMemAllocAsync(&array, MIB, NULL)); /* @array */
			array = atomic_exchange(&passed_on, array);
			if (array && i % 8 == 0)
				REQUIRE(cuMemFreeAsync(array, (CUstream)&array) ==
					CUDA_ERROR_INVALID_HANDLE);
			if (array)
				CHECK(cuMemFreeAsync(array, NULL));
		}
	}
	return unused;
}

static void *use_loader(void *unused)
{
	pthread_barrier_wait(&line);
	for (size_t round = 0; keeps_going(round); round++) {
		void *plugin = load(scenario_argument(0));
		void (*work)(void) = find(plugin, "work");
		work();
		CHECK(dlclose(plugin));
		sleep_ms(5);
	}
	return unused;
}

/* All make their first CUDA call at the same moment. */
static void run_threads(void *(*first)(void *), void *(*others)(void *))
{
	pthread_t threads[THREADS];
	CHECK(pthread_barrier_init(&line, NULL, THREADS));
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(i ? others : first, NULL);
	while (is_traced() && !count_snapshots("*"))
		sleep_ms(1);
	for (size_t i = 0; i < SNAPSHOTS; i++)
		take_snapshot();
	stop = true;
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

static void share_a_pool(void)
{
	run_threads(use_pool, use_pool);
	fact("blocks", THREADS);
}

static void share_the_driver(void)
{
	run_threads(use_pool, use_driver);
	fact("blocks", 1);
}

static void pass_arrays(void)
{
	run_threads(use_arrays, use_arrays);
	fact("most", THREADS + 1);
}

static void unload_libraries(void)
{
	run_threads(use_loader, use_pool);
	fact("blocks", THREADS - 1);
}

static void exit_amid_threads(void)
{
	use_gpu();
	CHECK(pthread_barrier_init(&line, NULL, THREADS));
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_detach(start_thread(use_pool, NULL)));
	sleep_ms(200);
	take_snapshot();
	exit(7);
}

static int unguarded;

static void *add_unguarded(void *unused)
{
	unguarded++;
	return unused;
}

/* For showing that a sanitizer still does its work. */
static void race(void)
{
	use_gpu();
	pthread_t thread = start_thread(add_unguarded, NULL);
	sleep_ms(100);
	unguarded++;
	join_thread(thread);
}

static void overrun(void)
{
	use_gpu();
	volatile size_t bytes = 8;
	char *buffer = calloc(1, bytes);
	fact("beyond", buffer[bytes]);
	free(buffer);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "share-a-pool", share_a_pool },
		{ "share-the-driver", share_the_driver },
		{ "pass-arrays", pass_arrays },
		{ "unload-libraries", unload_libraries },
		{ "exit-amid-threads", exit_amid_threads },
		{ "race", race },
		{ "overrun", overrun },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
