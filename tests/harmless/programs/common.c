#include "common.h"

#include <glob.h>
#include <gpumemtrace.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HUNG_AFTER_MS = 20000 };

void use_gpu(void)
{
	CUcontext context;
	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
}

CUdeviceptr allocate(size_t bytes)
{
	CUdeviceptr buffer;
	CHECK(cuMemAlloc(&buffer, bytes));
	return buffer;
}

void allocate_and_free(void)
{
	CHECK(cuMemFree(allocate(4 * MIB)));
}

pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, body, argument));
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;
	CHECK(pthread_join(thread, &result));
	return result;
}

int wait_for(pid_t child)
{
	int status = 0;
	REQUIRE(child > 0);
	for (int waited_ms = 0; waitpid(child, &status, WNOHANG) == 0; waited_ms++) {
		if (waited_ms == HUNG_AFTER_MS)
			kill(child, SIGKILL);
		sleep_ms(1);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void sleep_ms(long ms)
{
	struct timespec left = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
	while (nanosleep(&left, &left) != 0)
		;
}

bool is_traced(void)
{
	return gpumemtrace_is_loaded();
}

size_t count_snapshots(const char *trigger)
{
	char pattern[PATH_MAX];
	glob_t found = { 0 };
	snprintf(pattern, sizeof(pattern), "%s/*-%s.gmt.json", getenv("GPUMEMTRACE_DIR"), trigger);
	size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
	globfree(&found);
	return count;
}

void take_snapshot(void)
{
	if (!is_traced())
		return;
	size_t before = count_snapshots("signal");
	kill(getpid(), SIGUSR1);
	while (count_snapshots("signal") == before)
		sleep_ms(1);
}
