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
static size_t entry_count;

void *gmt_memo_get(uint64_t key)
{
	struct entry *entry =
		atomic_load_explicit(&buckets[key >> (64 - BUCKET_BITS)], memory_order_acquire);
	while (entry && entry->key != key)
		entry = entry->next;
	return entry ? entry->value : NULL;
}

bool gmt_memo_put(uint64_t key, void *value)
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

const char *gmt_memo_text(const char *text)
{
	if (!text)
		return NULL;
	uint64_t key = gmt_hash_text(gmt_memo_key(GMT_MEMO_TEXT, 0), text);
	char *copy = gmt_memo_get(key);
	if (copy)
		return copy;

	size_t bytes = strlen(text) + 1;
	copy = gmt_heap_alloc(bytes);
	if (copy && gmt_memo_put(key, memcpy(copy, text, bytes)))
		return copy;
	gmt_heap_free(copy, bytes);
	return "?";
}
