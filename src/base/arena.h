/* Memory that is given back all at once. It comes from mmap, so the traced program's malloc is
 * never entered. Not thread-safe. A zeroed arena is ready for use. */
#pragma once

#include "base/util.h"

struct gmt_arena {
	struct gmt_arena_chunk *chunks;
	char *next;
	size_t left;
	bool failed; /* some request was not met, so what was built here has gaps */
};

/* An arena that starts with static room, and so needs no system call until that is full. */
#define GMT_ARENA_ROOM(name, bytes) _Alignas(16) char name[bytes]
#define GMT_ARENA_IN(room) \
	{ \
		.next = (room), .left = sizeof(room) \
	}

/* Zeroed and aligned to 16 bytes; NULL when memory runs out. */
void *gmt_arena_alloc(struct gmt_arena *arena, size_t count, size_t size);

/* These two return "" when memory runs out. A copy of NULL is NULL. */
const char *gmt_arena_copy(struct gmt_arena *arena, const char *text);
const char *gmt_arena_printf(struct gmt_arena *arena, const char *format, ...) GMT_PRINTF(2, 3);

/* Gives a GMT_LIST room for `room` items and empties it. False when memory runs out. */
#define GMT_RESERVE(arena, list, room) \
	((list).count = 0, \
	 ((list).items = gmt_arena_alloc(arena, room, sizeof(*(list).items))) != NULL)

/* Adds a zeroed item to a GMT_LIST that only this macro has filled, and returns it or NULL.
 * Earlier items may move. */
#define GMT_APPEND(arena, list) \
	((__typeof__((list).items))gmt_arena_append(arena, &(list).items, &(list).count, \
						    sizeof(*(list).items)))
void *gmt_arena_append(struct gmt_arena *arena, void *items_pointer, size_t *count, size_t size);

/* Appends a value in the same way. False when memory runs out. */
#define GMT_PUSH(arena, list, ...) \
	(GMT_APPEND(arena, list) && ((list).items[(list).count - 1] = (__VA_ARGS__), true))

/* Empties an arena, and starts it again in `room`. That is zeroed, or else the room that it had. */
void gmt_arena_reuse(struct gmt_arena *arena, char *room, size_t bytes);

void gmt_arena_finish(struct gmt_arena *arena);
