#include "tracer/core/heap.h"

#include <sys/mman.h>

#include "base/arena.h"
#include "tracer/core/fork.h"

enum { GRAIN_BYTES = 16, MAX_SMALL_BYTES = 8192 };

static struct gmt_arena arena;
static void *free_lists[MAX_SMALL_BYTES / GRAIN_BYTES + 1];
static uint64_t dropped;

static size_t size_class(size_t bytes)
{
	return (gmt_max(bytes, 1) + GRAIN_BYTES - 1) / GRAIN_BYTES;
}

void *gmt_heap_map(size_t bytes)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return pages == MAP_FAILED ? NULL : pages;
}

static void *take(size_t bytes)
{
	if (bytes > MAX_SMALL_BYTES)
		return gmt_heap_map(bytes);
	void **reused = free_lists[size_class(bytes)];
	if (!reused)
		return gmt_arena_alloc(&arena, size_class(bytes), GRAIN_BYTES);
	free_lists[size_class(bytes)] = *reused;
	return memset(reused, 0, bytes);
}

void *gmt_heap_alloc(size_t bytes)
{
	void *pointer = take(bytes);
	if (!pointer)
		gmt_heap_drop();
	return pointer;
}

void gmt_heap_free(void *pointer, size_t bytes)
{
	if (!pointer)
		return;
	if (bytes > MAX_SMALL_BYTES) {
		munmap(pointer, bytes);
		return;
	}
	*(void **)pointer = free_lists[size_class(bytes)];
	free_lists[size_class(bytes)] = pointer;
}

void gmt_heap_drop(void)
{
	dropped++;
}

uint64_t gmt_heap_dropped(void)
{
	return dropped;
}

GMT_AFTER_FORK(reset)
{
	dropped = 0;
}
