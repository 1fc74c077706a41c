/* An allocator that tells gpumemtrace about its pool and its blocks. Without those calls, the
 * report would show one buffer of 64 MiB. With them it shows which line holds each slot, and that
 * the rest is reserve. It runs on a real GPU as well as on the simulator. */
#include <cuda.h>
#include <gpumemtrace.h>
#include <stdbool.h>
#include <stdlib.h>

enum { SLOTS = 64, SLOT_BYTES = 1 << 20 };

static gpumemtrace_pool *pool;
static CUdeviceptr slab;
static bool is_taken[SLOTS];

static CUdeviceptr take_slot(void)
{
	if (!slab) {
		pool = gpumemtrace_pool_named("slots");
		gpumemtrace_pool_grow_begin(pool);
		cuMemAlloc(&slab, (size_t)SLOTS * SLOT_BYTES);
		gpumemtrace_pool_grow_end(pool);
	}
	for (size_t i = 0; slab && i < SLOTS; i++) {
		if (!is_taken[i]) {
			is_taken[i] = true;
			gpumemtrace_pool_alloc(pool, (void *)(slab + i * SLOT_BYTES), SLOT_BYTES);
			return slab + i * SLOT_BYTES;
		}
	}
	gpumemtrace_pool_refused(pool, SLOT_BYTES);
	return 0;
}

static void return_slot(CUdeviceptr slot)
{
	gpumemtrace_pool_free(pool, (void *)slot);
	is_taken[(slot - slab) / SLOT_BYTES] = false;
}

int main(int argc, char **argv)
{
	CUcontext context;
	if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
		return EXIT_FAILURE;

	long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 40;
	for (long i = 0; i < requests; i++) {
		CUdeviceptr scratch = take_slot();
		CUdeviceptr reply = take_slot(); /* @reply is never returned */
		if (!scratch || !reply)
			return EXIT_FAILURE;
		return_slot(scratch);
	}
	return EXIT_SUCCESS;
}
