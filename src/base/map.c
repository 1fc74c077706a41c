#include "base/map.h"

/* `arena` is the parameter of the function in which uthash's macros expand. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) gmt_arena_alloc(arena, bytes, 1)
#define uthash_free(pointer, bytes) ((void)0)
#include <uthash.h>

struct gmt_map_entry {
	uint64_t key;
	void *value;
	UT_hash_handle hh;
};

static struct gmt_map_entry *find(const struct gmt_map *map, uint64_t key)
{
	struct gmt_map_entry *entry;
	HASH_FIND(hh, map->entries, &key, sizeof(key), entry);
	return entry;
}

void **gmt_map_slot(struct gmt_arena *arena, struct gmt_map *map, uint64_t key)
{
	struct gmt_map_entry *entry = find(map, key);
	if (entry)
		return &entry->value;

	entry = gmt_arena_alloc(arena, 1, sizeof(*entry));
	if (!entry)
		return NULL;
	entry->key = key;
	HASH_ADD(hh, map->entries, key, sizeof(key), entry);
	return entry->hh.tbl ? &entry->value : NULL;
}

void *gmt_map_get(const struct gmt_map *map, uint64_t key)
{
	const struct gmt_map_entry *entry = find(map, key);
	return entry ? entry->value : NULL;
}

void *gmt_map_record(struct gmt_arena *arena, struct gmt_map *map, uint64_t key, size_t size)
{
	void **slot = gmt_map_slot(arena, map, key);
	if (slot && !*slot)
		*slot = gmt_arena_alloc(arena, 1, size);
	return slot ? *slot : NULL;
}
