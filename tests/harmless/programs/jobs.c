/* Programs that keep the tracer busy, to be starved, killed or taken past its limits. */
#include <gpumemtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common.h"

enum { BLOCK_BYTES = 256, SEGMENT_BYTES = 64 << 20 };

static gpumemtrace_pool *pool;
static const char *next_block;

static void open_pool(void)
{
	use_gpu();
	pool = gpumemtrace_pool_named("pool");
	gpumemtrace_pool_grow_begin(pool);
	next_block = (const char *)allocate(SEGMENT_BYTES);
	gpumemtrace_pool_grow_end(pool);
}

/* Each of the 2^depth leaves has a stack of its own, and keeps one block. */
static void branch(unsigned depth)
{
	if (!depth) {
		gpumemtrace_pool_alloc(pool, next_block, BLOCK_BYTES); /* @leaf */
		next_block += BLOCK_BYTES;
		return;
	}
	branch(depth - 1);
	branch(depth - 1);
}

static unsigned number_argument(size_t index)
{
	return (unsigned)strtoul(scenario_argument(index), NULL, 10);
}

static void make_sites(void)
{
	open_pool();
	const char *first_block = next_block;
	branch(number_argument(0));
	branch(12);
	fact("live", next_block - first_block);
}

static void descend(unsigned depth)
{
	if (depth)
		descend(depth - 1);
	else
		allocate(6 * MIB); /* @deep */
}

static void go_deep(void)
{
	use_gpu();
	descend(number_argument(0));
}

/* Some of everything that the tracer keeps a record of. */
static void do_everything(void)
{
	CUstream stream;
	CUdeviceptr buffer;
	open_pool();
	branch(3);
	CHECK(cuStreamCreate(&stream, 0));
	for (int step = 0; step < 60; step++) {
		gpumemtrace_mark("step");
		allocate(MIB / 8);
		allocate_and_free();
		CHECK(cuMemAllocAsync(&buffer, MIB, stream));
		CHECK(cuMemFreeAsync(buffer, stream));
	}
	fact("too_large", cuMemAlloc(&buffer, 1000000 * MIB));
	CHECK(cuMemFree(buffer = allocate(MIB)));
	fact("freed_again", cuMemFree(buffer));
}

static void crash(void)
{
	const char *how = scenario_argument(0);
	prctl(PR_SET_DUMPABLE, 0);
	use_gpu();
	allocate(6 * MIB); /* @before_crash */
	printf("ready\n");
	fflush(stdout);
	getchar();
	if (strcmp(how, "abort") == 0)
		abort();
	if (strcmp(how, "segfault") == 0)
		*(volatile char *)pool = 0; /* NOLINT(clang-analyzer-core.NullDereference) */
	raise(SIGKILL);
}

/* One snapshot follows another, so that a kill at any moment is likely to hit a write. */
static void write_without_pause(void)
{
	open_pool();
	branch(8);
	printf("ready\n");
	fflush(stdout);
	for (;;) {
		raise(SIGUSR1);
		allocate_and_free();
		sleep_ms(1);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "make-sites", make_sites },
		{ "go-deep", go_deep },
		{ "do-everything", do_everything },
		{ "crash", crash },
		{ "write-without-pause", write_without_pause },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
