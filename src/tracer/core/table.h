/* A uthash table from 64-bit keys to records of one size, on the tracer's heap. Needs the lock.
 * A zeroed table is empty. */
#pragma once

#include "base/util.h"

struct gmt_table {
	struct gmt_table_entry *entries;
};

void *gmt_table_find(const struct gmt_table *table, uint64_t key);

/* A zeroed record under a key that is not there yet. NULL when memory runs out. */
void *gmt_table_add(struct gmt_table *table, uint64_t key, size_t bytes);

/* The key's record, which is added if need be. */
void *gmt_table_ensure(struct gmt_table *table, uint64_t key, size_t bytes);

void gmt_table_remove(struct gmt_table *table, void *record, size_t bytes);

/* A table whose records have all been removed still holds memory, until this. */
void gmt_table_finish(struct gmt_table *table);

/* Walks the records, oldest first: the first follows NULL, and NULL follows the last. The table is
 * needed only for the first. */
void *gmt_table_next(const struct gmt_table *table, void *record);

uint64_t gmt_table_key(const void *record);
