#include "tracer/core/intern.h"

#include <stdatomic.h>

#include "tracer/core/heap.h"

enum { BUCKET_BITS = 16, MAX_ENTRIES = 1 << 21 };

struct entry {
	uint64_t key;
	void *value;
	struct entry *next;
};

static _Atomic(struct entry *) buckets[1 << BUCKET_BITS];
static _Atomic size_t entry_count;

void *gmt_intern_get(uint64_t key)
{
	struct entry *entry =
		atomic_load_explicit(&buckets[key >> (64 - BUCKET_BITS)], memory_order_acquire);
	while (entry && entry->key != key)
		entry = entry->next;
	return entry ? entry->value : NULL;
}

bool gmt_intern_put(uint64_t key, void *value)
{
	_Atomic(struct entry *) *bucket = &buckets[key >> (64 - BUCKET_BITS)];
	struct entry *entry = entry_count < MAX_ENTRIES ? gmt_heap_alloc(sizeof(*entry)) : NULL;
	if (!entry)
		return false;
	entry_count++;
	*entry = (struct entry){ .key = key, .value = value, .next = atomic_load(bucket) };
	atomic_store_explicit(bucket, entry, memory_order_release);
	return true;
}

void *gmt_intern_copy(uint64_t key, const void *value, size_t bytes)
{
	void *copy = gmt_intern_get(key);
	if (copy)
		return copy;
	copy = gmt_heap_alloc(bytes);
	if (copy && gmt_intern_put(key, memcpy(copy, value, bytes)))
		return copy;
	gmt_heap_free(copy, bytes);
	return NULL;
}

const char *gmt_intern_text(const char *text)
{
	if (!text)
		return NULL;
	uint64_t key = gmt_hash_text(gmt_intern_key(GMT_INTERN_TEXT, 0), text);
	const char *copy = gmt_intern_copy(key, text, strlen(text) + 1);
	return copy ? copy : "?";
}

size_t gmt_intern_count(void)
{
	return entry_count;
}
