#include "tracer/core/table.h"

#include "tracer/core/heap.h"

/* Without the first of these, uthash exits the process when memory runs out. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) gmt_heap_alloc(bytes)
#define uthash_free(pointer, bytes) gmt_heap_free(pointer, bytes)
#define HASH_FUNCTION(key, bytes, hash) \
	((hash) = (unsigned)gmt_hash_word(gmt_hash_word(0, *(const uint64_t *)(key)), 0))
#include <uthash.h>

/* The record follows. */
struct gmt_table_entry {
	uint64_t key;
	UT_hash_handle hh;
};

void *gmt_table_find(const struct gmt_table *table, uint64_t key)
{
	struct gmt_table_entry *entry;
	HASH_FIND(hh, table->entries, &key, sizeof(key), entry);
	return entry ? entry + 1 : NULL;
}

static void *add(struct gmt_table *table, uint64_t key, unsigned key_bytes, size_t bytes)
{
	struct gmt_table_entry *entry = gmt_heap_alloc(sizeof(*entry) + bytes);
	if (!entry)
		return NULL;
	entry->key = key;
	HASH_ADD(hh, table->entries, key, key_bytes, entry);
	if (!entry->hh.tbl) {
		gmt_heap_free(entry, sizeof(*entry) + bytes);
		return NULL;
	}
	/* uthash would let chains grow to ten, and each link is a likely cache miss. */
	int failed = 0;
	if (entry->hh.tbl->num_items == entry->hh.tbl->num_buckets)
		HASH_EXPAND_BUCKETS(hh, entry->hh.tbl, failed);
	(void)failed;
	return entry + 1;
}

/* uthash frees a table with its last entry, and would build it again for the next. So the first
 * entry is one that no key finds, and it stays. */
void *gmt_table_add(struct gmt_table *table, uint64_t key, size_t bytes)
{
	return table->entries || add(table, 0, 0, 0) ? add(table, key, sizeof(key), bytes) : NULL;
}

void *gmt_table_ensure(struct gmt_table *table, uint64_t key, size_t bytes)
{
	void *record = gmt_table_find(table, key);
	return record ? record : gmt_table_add(table, key, bytes);
}

void gmt_table_remove(struct gmt_table *table, void *record, size_t bytes)
{
	struct gmt_table_entry *entry = (struct gmt_table_entry *)record - 1;
	HASH_DEL(table->entries, entry);
	gmt_heap_free(entry, sizeof(*entry) + bytes);
}

void gmt_table_finish(struct gmt_table *table)
{
	if (table->entries)
		gmt_table_remove(table, table->entries + 1, 0);
}

void *gmt_table_next(const struct gmt_table *table, void *record)
{
	const struct gmt_table_entry *entry =
		record ? (struct gmt_table_entry *)record - 1 : table->entries;
	struct gmt_table_entry *next = entry ? entry->hh.next : NULL;
	return next ? next + 1 : NULL;
}

uint64_t gmt_table_key(const void *record)
{
	return ((const struct gmt_table_entry *)record - 1)->key;
}
