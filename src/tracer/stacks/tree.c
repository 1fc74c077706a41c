#include "tracer/stacks/tree.h"

#include "tracer/core/heap.h"
#include "tracer/core/intern.h"

enum { TEXTS_PER_FRAME = 2 };

static _Atomic size_t entry_count;

static void *keep(uint64_t key, const void *value, size_t bytes, size_t entries)
{
	void *copy = gmt_memo_get(key);
	if (copy)
		return copy;
	copy = gmt_heap_alloc(bytes);
	if (copy && gmt_memo_put(key, memcpy(copy, value, bytes))) {
		entry_count += entries;
		return copy;
	}
	gmt_heap_free(copy, bytes);
	return NULL;
}

struct gmt_tree_frame *gmt_tree_intern(const struct gmt_tree_frame *frame)
{
	uint64_t key = gmt_memo_key(GMT_MEMO_FRAME, (uintptr_t)frame->module);
	key = gmt_hash_word(gmt_hash_word(key, frame->offset), (uintptr_t)frame->function);
	key = gmt_hash_word(gmt_hash_word(key, (uintptr_t)frame->file), frame->line);
	return keep(key, frame, sizeof(*frame), frame->module ? 1 : 1 + TEXTS_PER_FRAME);
}

struct gmt_node *gmt_tree_push(struct gmt_node *caller, struct gmt_tree_frame *frame)
{
	struct gmt_node node = { .frame = frame, .caller = caller };
	uint64_t key =
		gmt_hash_word(gmt_memo_key(GMT_MEMO_NODE, (uintptr_t)caller), (uintptr_t)frame);
	return frame ? keep(key, &node, sizeof(node), 1) : NULL;
}

size_t gmt_tree_entries(void)
{
	return entry_count;
}
