/* A program with one thread and a malloc of its own, which says if any other thread calls it. */
#include <gpumemtrace.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *pointer, size_t size) __asm__("__libc_realloc");

static void check_thread(void)
{
	static const char line[] = "program: malloc on another thread\n";
	if (syscall(SYS_gettid) != getpid())
		syscall(SYS_write, STDERR_FILENO, line, sizeof(line) - 1);
}

void *malloc(size_t size)
{
	check_thread();
	return libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	check_thread();
	return libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	check_thread();
	return libc_realloc(ptr, size);
}

/* Enough segments and blocks that qsort would take memory to sort them. */
int main(void)
{
	use_gpu();
	gpumemtrace_pool *pool = gpumemtrace_pool_named("pool");
	for (int i = 0; i < 200; i++) {
		gpumemtrace_pool_grow_begin(pool);
		char *segment = (char *)allocate(2 * MIB);
		gpumemtrace_pool_grow_end(pool);
		gpumemtrace_pool_alloc(pool, segment, MIB); /* @kept */
	}
	take_snapshot();
	return raise(SIGTERM);
}
