/* A map from 64-bit hashes to pointers, in an arena. For grouping things while analysing. */
#pragma once

#include "base/arena.h"

struct gmt_map {
	struct gmt_map_entry *entries;
};

/* The place for the key's value, which starts as NULL. NULL when memory runs out. */
void **gmt_map_slot(struct gmt_arena *arena, struct gmt_map *map, uint64_t key);

/* The key's value, or NULL. */
void *gmt_map_get(const struct gmt_map *map, uint64_t key);

/* The record that the key maps to, which starts as `size` zero bytes. NULL if memory ran out. */
void *gmt_map_record(struct gmt_arena *arena, struct gmt_map *map, uint64_t key, size_t size);
