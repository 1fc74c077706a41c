/* A library that the program is linked to. Its constructor runs before the tracer's, and its
 * destructor after the tracer's. */
#include <cuda.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/runtime.h"

pthread_mutex_t allocator_lock = PTHREAD_MUTEX_INITIALIZER;
void (*before_fork)(void);

static CUdeviceptr tidied;

static void lock(void)
{
	if (before_fork)
		before_fork();
	pthread_mutex_lock(&allocator_lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&allocator_lock);
}

/* Registered before the tracer's own handler, so it runs after the exit snapshot. */
static void call_last(int status, void *unused)
{
	CUdeviceptr buffer;
	(void)unused;
	printf("last: status %d, alloc %d", status, cuMemAlloc(&buffer, 1 << 20));
	printf(", free %d\n", cuMemFree(buffer));
}

__attribute__((constructor)) static void begin(void)
{
	CUcontext context;
	CUdeviceptr kept;
	printf("neighbour: constructed\n");
	pthread_atfork(lock, unlock, unlock);
	if (!getenv("CUDA_IN_CONSTRUCTOR"))
		return;
	printf("first: default %d\n", signal(SIGTERM, SIG_DFL) == SIG_DFL);
	printf("first: %d\n", cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
				      cuCtxSetCurrent(context) || cuMemAlloc(&tidied, 2 << 20) ||
				      cuMemAlloc(&kept, 6 << 20)); /* @in_constructor */
	on_exit(call_last, NULL);
}

__attribute__((destructor)) static void end(void)
{
	if (getenv("RUNTIME_IN_DESTRUCTOR"))
		printf("neighbour: freed %d\n", cudaFree(NULL));
	if (tidied)
		printf("destructor: %d\n", cuMemFree(tidied));
}
