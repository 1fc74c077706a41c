#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
enum { RED_ZONE_BYTES = 0 };
#endif

/* A test builds this file with the least size, so that each request can be made to fail. */
#ifndef CHUNK_BYTES
#define CHUNK_BYTES (256 << 10)
#endif

enum { ALIGNMENT = 16, FIRST_ROOM = 4 };

struct gmt_arena_chunk {
	struct gmt_arena_chunk *next;
	size_t bytes;
};

static char *add_chunk(struct gmt_arena *arena, size_t room)
{
	size_t bytes = sizeof(struct gmt_arena_chunk) + room;
	struct gmt_arena_chunk *chunk =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (chunk == MAP_FAILED)
		return NULL;
	*chunk = (struct gmt_arena_chunk){ .next = arena->chunks, .bytes = bytes };
	arena->chunks = chunk;
	ASAN_POISON_MEMORY_REGION(chunk + 1, room);
	return (char *)(chunk + 1);
}

static char *carve(struct gmt_arena *arena, size_t bytes)
{
	if (bytes > arena->left && bytes > CHUNK_BYTES / 4)
		return add_chunk(arena, bytes);
	if (bytes > arena->left) {
		size_t room = CHUNK_BYTES - sizeof(struct gmt_arena_chunk);
		char *start = add_chunk(arena, room);
		if (!start)
			return NULL;
		arena->next = start;
		arena->left = room;
	}
	arena->next += bytes;
	arena->left -= bytes;
	return arena->next - bytes;
}

void *gmt_arena_alloc(struct gmt_arena *arena, size_t count, size_t size)
{
	size_t bytes = 0;
	char *start = NULL;
	if (!__builtin_mul_overflow(count, size, &bytes) && bytes < SIZE_MAX / 2) {
		size_t padded = gmt_max(bytes, 1) + RED_ZONE_BYTES + ALIGNMENT - 1;
		start = carve(arena, padded - padded % ALIGNMENT);
	}
	if (!start) {
		arena->failed = true;
		return NULL;
	}
	ASAN_UNPOISON_MEMORY_REGION(start, bytes);
	return start;
}

const char *gmt_arena_copy(struct gmt_arena *arena, const char *text)
{
	if (!text)
		return NULL;
	size_t bytes = strlen(text) + 1;
	char *copy = gmt_arena_alloc(arena, bytes, 1);
	return copy ? memcpy(copy, text, bytes) : "";
}

const char *gmt_arena_printf(struct gmt_arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *text = length < 0 ? NULL : gmt_arena_alloc(arena, (size_t)length + 1, 1);
	if (!text)
		return "";
	va_start(arguments, format);
	vsnprintf(text, (size_t)length + 1, format, arguments);
	va_end(arguments);
	return text;
}

void *gmt_arena_append(struct gmt_arena *arena, void *items_pointer, size_t *count, size_t size)
{
	char *items;
	memcpy(&items, items_pointer, sizeof(items));

	/* The room is not stored: it is the count rounded up to a power of two. */
	bool full = *count == 0 || (*count >= FIRST_ROOM && (*count & (*count - 1)) == 0);
	if (full) {
		char *larger = gmt_arena_alloc(arena, gmt_max(*count * 2, FIRST_ROOM), size);
		if (!larger)
			return NULL;
		if (*count)
			memcpy(larger, items, *count * size);
		items = larger;
		memcpy(items_pointer, &items, sizeof(items));
	}
	return memset(items + (*count)++ * size, 0, size);
}

void gmt_arena_reuse(struct gmt_arena *arena, char *room, size_t bytes)
{
	uintptr_t used = (uintptr_t)arena->next - (uintptr_t)room;
	if (arena->next)
		memset(room, 0, gmt_min(used, bytes));
	gmt_arena_finish(arena);
	arena->next = room;
	arena->left = bytes;
}

void gmt_arena_finish(struct gmt_arena *arena)
{
	while (arena->chunks) {
		struct gmt_arena_chunk *chunk = arena->chunks;
		arena->chunks = chunk->next;
		ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->bytes);
		munmap(chunk, chunk->bytes);
	}
	*arena = (struct gmt_arena){ 0 };
}
