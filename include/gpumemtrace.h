/* gpumemtrace: optional calls by which a program names its own steps and declares its own pools.
 *
 * There is nothing to link. Without libgpumemtrace.so preloaded, these do nothing. All of them are
 * thread-safe and keep errno. See libgpumemtrace(7). */
#ifndef GPUMEMTRACE_H
#define GPUMEMTRACE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The address is read from the global offset table, which is filled in at load time even in a
 * program that is not position-independent. An ordinary weak reference there would be settled as
 * null when the program is linked. */
#if defined(__x86_64__) && defined(__linux__)
#define GPUMEMTRACE_FIND(function, symbol) \
	__asm__(".weak " symbol "\n\t" \
		"{movq " symbol "@GOTPCREL(%%rip), %0|mov %0, QWORD PTR " symbol "@GOTPCREL[rip]}" \
		: "=r"(function))
#elif defined(__aarch64__) && defined(__linux__)
#define GPUMEMTRACE_FIND(function, symbol) \
	__asm__(".weak " symbol "\n\t" \
		"adrp %0, :got:" symbol "\n\t" \
		"ldr %0, [%0, :got_lo12:" symbol "]" \
		: "=r"(function))
#else
#define GPUMEMTRACE_FIND(function, symbol) ((function) = 0)
#endif

/* Whether the library is loaded. */
static __inline__ int gpumemtrace_is_loaded(void)
{
	void (*function)(const char *);
	GPUMEMTRACE_FIND(function, "gpumemtrace_mark_v1");
	return function ? 1 : 0;
}

/* Says that the step called `name` has come round again. The report gives, for each name, how
 * often it came and how much was live the first and the last time. Allocations on either side of
 * a mark count as separate occasions when growth is judged. The name is copied. */
static __inline__ void gpumemtrace_mark(const char *name)
{
	void (*function)(const char *);
	GPUMEMTRACE_FIND(function, "gpumemtrace_mark_v1");
	if (function)
		function(name);
}

/* An allocator that carves blocks out of larger pieces of GPU memory. One serves every GPU. */
typedef struct gpumemtrace_pool gpumemtrace_pool;

/* The pool with this name, which is copied. It lasts as long as the process. Without the library
 * the result is null, which the other calls accept. */
static __inline__ gpumemtrace_pool *gpumemtrace_pool_named(const char *name)
{
	gpumemtrace_pool *(*function)(const char *);
	GPUMEMTRACE_FIND(function, "gpumemtrace_pool_v1");
	return function ? function(name) : NULL;
}

/* What this thread takes from CUDA between these two calls is the pool's reserve, not a buffer.
 * Giving it back needs no call, and ends the blocks that are still in it. */
static __inline__ void gpumemtrace_pool_grow_begin(gpumemtrace_pool *pool)
{
	void (*function)(gpumemtrace_pool *, int);
	GPUMEMTRACE_FIND(function, "gpumemtrace_pool_growing_v1");
	if (function && pool)
		function(pool, 1);
}

static __inline__ void gpumemtrace_pool_grow_end(gpumemtrace_pool *pool)
{
	void (*function)(gpumemtrace_pool *, int);
	GPUMEMTRACE_FIND(function, "gpumemtrace_pool_growing_v1");
	if (function && pool)
		function(pool, 0);
}

/* The pool has handed out this block. It is recorded with the calling thread's stack. */
static __inline__ void gpumemtrace_pool_alloc(gpumemtrace_pool *pool, const void *block,
					      size_t bytes)
{
	void (*function)(gpumemtrace_pool *, const void *, size_t);
	GPUMEMTRACE_FIND(function, "gpumemtrace_pool_alloc_v1");
	if (function && pool)
		function(pool, block, bytes);
}

/* Call it before the block can be handed out again. */
static __inline__ void gpumemtrace_pool_free(gpumemtrace_pool *pool, const void *block)
{
	void (*function)(gpumemtrace_pool *, const void *);
	GPUMEMTRACE_FIND(function, "gpumemtrace_pool_free_v1");
	if (function && pool)
		function(pool, block);
}

/* The pool has given up on a request, after any retries. An out-of-memory report follows. */
static __inline__ void gpumemtrace_pool_refused(gpumemtrace_pool *pool, size_t bytes)
{
	void (*function)(gpumemtrace_pool *, size_t);
	GPUMEMTRACE_FIND(function, "gpumemtrace_pool_refused_v1");
	if (function && pool)
		function(pool, bytes);
}

#undef GPUMEMTRACE_FIND

#ifdef __cplusplus
}
#endif

#endif
