#include "base/arena.h"

struct merger {
	char *scratch;
	size_t size;
	int (*compare)(const void *, const void *);
};

static void merge_sort(const struct merger *merger, char *items, size_t count)
{
	size_t size = merger->size;
	if (count < 2)
		return;
	char *right = items + count / 2 * size;
	char *end = items + count * size;
	merge_sort(merger, items, count / 2);
	merge_sort(merger, right, count - count / 2);

	const char *left = memcpy(merger->scratch, items, count / 2 * size);
	for (; items < right; items += size) {
		bool takes_right = right < end && merger->compare(right, left) < 0;
		memcpy(items, takes_right ? right : left, size);
		right += takes_right ? size : 0;
		left += takes_right ? 0 : size;
	}
}

void gmt_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	GMT_ARENA_ROOM(room, 2048);
	struct gmt_arena arena = GMT_ARENA_IN(room);
	struct merger merger = { gmt_arena_alloc(&arena, count / 2 + 1, size), size, compare };
	if (merger.scratch)
		merge_sort(&merger, items, count);
	else
		qsort(items, count, size, compare);
	gmt_arena_finish(&arena);
}
