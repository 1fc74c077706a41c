/* A program that is linked to the driver. It is built for each kind of default stream. */
#include <cuda.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdlib.h>

#include "support.h"

enum { FORKS = 20, MAX_FD = 1024, FILES = 8 };

unsigned long simCalls(const char *symbol);
unsigned long simReentries(void);

static CUcontext context;

static void open_gpu(void)
{
	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0)); /* @context */
	CHECK(cuCtxSetCurrent(context));
}

static void allocate(void)
{
	CUdeviceptr plain;
	CUdeviceptr async;
	open_gpu();
	CHECK(cuMemAlloc(&plain, 6 * MIB));		/* @plain */
	CHECK(cuMemAllocAsync(&async, 10 * MIB, NULL)); /* @async */
	fact("legacy_calls", (long long)simCalls("cuMemAllocAsync"));
	fact("per_thread_calls", (long long)simCalls("cuMemAllocAsync_ptsz"));
	fact("reentries", (long long)simReentries());
}

static void release_at_exit(void)
{
	cuDevicePrimaryCtxRelease(0);
}

static CUdeviceptr freed_late;

static void free_at_exit(void)
{
	cuMemFree(freed_late);
}

static void tidy_up_at_exit(void)
{
	CHECK(atexit(release_at_exit));
	CHECK(atexit(free_at_exit));
	open_gpu();
	CHECK(cuMemAlloc(&freed_late, 6 * MIB));
}

/* Counts the calls that change errno. The simulated driver itself never does. */
#define KEEPS_ERRNO(call) (errno = EDOM, (void)(call), changes += errno != EDOM)

static void watch_errno(void)
{
	int changes = 0;
	CUdeviceptr buffer;
	CUdeviceptr too_large;
	CUstream stream;
	KEEPS_ERRNO(cuInit(0));
	KEEPS_ERRNO(cuDevicePrimaryCtxRetain(&context, 0));
	KEEPS_ERRNO(cuCtxSetCurrent(context));
	KEEPS_ERRNO(cuStreamCreate(&stream, 0));
	KEEPS_ERRNO(cuMemAlloc(&buffer, MIB));
	KEEPS_ERRNO(cuMemAlloc(&too_large, 100000 * MIB));
	KEEPS_ERRNO(cuMemFree(buffer));
	KEEPS_ERRNO(cuMemFree(buffer));
	KEEPS_ERRNO(cuMemAllocAsync(&buffer, MIB, stream));
	KEEPS_ERRNO(cuStreamSynchronize(stream));
	KEEPS_ERRNO(cuDevicePrimaryCtxRelease(0));
	fact("changes", changes);

	int waiting;
	fact("ioctl_result", ioctl(-1, FIONREAD, &waiting));
	fact("ioctl_errno", errno);
}

static void *allocate_and_free(void *unused)
{
	CUdeviceptr buffer;
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuMemAlloc(&buffer, 4 * MIB));
	CHECK(cuMemFree(buffer));
	return unused;
}

/* As a daemon does. Any descriptor that the tracer had is now one of the program's files. */
static void close_all_files(void)
{
	int files[FILES];
	pthread_t thread;
	open_gpu();
	allocate_and_free(NULL);
	for (int fd = STDERR_FILENO + 1; fd < MAX_FD; fd++)
		close(fd);
	for (size_t i = 0; i < FILES; i++) {
		char name[] = { 'f', (char)('0' + i), '\0' };
		files[i] = open(name, O_RDWR | O_CREAT, 0600);
		REQUIRE(pwrite(files[i], "data", 4, 0) == 4);
	}
	CHECK(pthread_create(&thread, NULL, allocate_and_free, NULL));
	CHECK(pthread_join(thread, NULL));

	int moved = 0;
	for (size_t i = 0; i < FILES; i++)
		moved += lseek(files[i], 0, SEEK_CUR) != 0;
	fact("moved", moved);
}

static _Atomic int keep_going = 1;

static void *churn(void *unused)
{
	while (keep_going)
		allocate_and_free(NULL);
	return unused;
}

/* Another thread is in and out of the tracer at each fork. */
static void fork_children(void)
{
	CUdeviceptr buffer;
	pthread_t thread;
	int refused = 0;
	open_gpu();
	CHECK(cuMemAlloc(&buffer, 6 * MIB)); /* @before_fork */
	CHECK(pthread_create(&thread, NULL, churn, NULL));
	for (int i = 0; i < FORKS; i++) {
		int status;
		pid_t child = fork();
		if (child == 0)
			exit((int)cuMemAlloc(&buffer, MIB));
		REQUIRE(waitpid(child, &status, 0) == child);
		refused += WIFEXITED(status) && WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED;
	}
	keep_going = 0;
	CHECK(pthread_join(thread, NULL));
	fact("refused", refused);
	fact("other_children", wait(NULL) != -1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "allocate", allocate },	    { "tidy-up-at-exit", tidy_up_at_exit },
		{ "watch-errno", watch_errno },	    { "close-all-files", close_all_files },
		{ "fork-children", fork_children },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
