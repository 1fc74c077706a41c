#include "tracer/ledger/use.h"

#include "tracer/core/fork.h"
#include "tracer/ledger/segments.h"
#include "tracer/ledger/starts.h"

enum { RECENT_BITS = 11 };

GMT_HOT_DATA struct gmt_use_bounds gmt_use_bounds;

/* By a hash of their start, which is what most pointers point at. */
static struct gmt_block *recent[1 << RECENT_BITS];
static bool has_shared_segments;

static struct gmt_block **recent_slot(uint64_t address)
{
	return &recent[gmt_hash_word(0, address) >> (64 - RECENT_BITS)];
}

static bool is_frameworks(const struct gmt_pool_record *pool)
{
	return pool && (pool->kind == GMT_POOL_CACHE || pool->kind == GMT_POOL_ARENA);
}

static bool can_be_watched(const struct gmt_block *block)
{
	const struct gmt_pool_record *pool = block->site->key.pool;
	/* A kernel is given the first of many pages. A graph makes its buffers as it runs. */
	if (gmt_kind_category(block->site->key.kind) != GMT_CATEGORY_LIVE || block->is_page ||
	    (pool && pool->kind == GMT_POOL_GRAPH))
		return false;
	/* An arena's block that was not found in a segment is known by a handle. */
	if (pool && pool->kind == GMT_POOL_ARENA && !block->is_carved)
		return false;
	/* If we missed the driver call that made its memory, we miss the launches too. */
	return block->address >= gmt_use_bounds.low && block->address < gmt_use_bounds.high;
}

static void widen_bounds(const struct gmt_block *block)
{
	enum gmt_category category = gmt_kind_category(block->site->key.kind);
	if (!block->address || is_frameworks(block->site->key.pool) ||
	    (category != GMT_CATEGORY_LIVE && category != GMT_CATEGORY_POOL_RESERVE))
		return;
	if (!gmt_use_bounds.low || block->address < gmt_use_bounds.low)
		gmt_use_bounds.low = block->address;
	if (block->address + block->bytes > gmt_use_bounds.high)
		gmt_use_bounds.high = block->address + block->bytes;
}

void gmt_use_watch(struct gmt_block *block)
{
	widen_bounds(block);
	block->is_watched = can_be_watched(block) && gmt_starts_add(block->address);
	if (!block->is_watched)
		return;
	*recent_slot(block->address) = block;
	const struct gmt_segment *segment =
		has_shared_segments ? gmt_segments_around(block->address) : NULL;
	if (segment && segment->is_shared)
		block->is_hidden = true;
}

void gmt_use_forget(const struct gmt_block *block)
{
	if (!block->is_watched)
		return;
	gmt_starts_remove(block->address);
	if (*recent_slot(block->address) == block)
		*recent_slot(block->address) = NULL;
}

static struct gmt_block *starting_at(uint64_t start)
{
	struct gmt_block **slot = recent_slot(start);
	if (*slot && (*slot)->address == start)
		return *slot;
	struct gmt_block *block = gmt_blocks_find(GMT_SPACE_TENSOR, start);
	if (!block || !block->is_watched)
		block = gmt_blocks_find(GMT_SPACE_ADDRESS, start);
	return *slot = block && block->is_watched ? block : NULL;
}

GMT_NOINLINE static struct gmt_block *holding(uint64_t address)
{
	uint64_t start = gmt_starts_floor(address);
	struct gmt_block *block = start ? starting_at(start) : NULL;
	return block && address - block->address < block->bytes ? block : NULL;
}

static inline struct gmt_block *name(uint64_t address, uint64_t event)
{
	struct gmt_block *block = *recent_slot(address);
	if (!block || address - block->address >= block->bytes)
		block = holding(address);
	if (!block || block->born_event > event)
		return NULL;
	block->used_event = gmt_max(block->used_event, event);
	return block;
}

struct gmt_block *gmt_use_name(uint64_t address, uint64_t event)
{
	return name(address, event);
}

bool gmt_use_name_all(const uint64_t *addresses, size_t count, uint64_t event)
{
	bool names_a_block = false;
	for (size_t i = 0; i < count; i++)
		names_a_block |= name(addresses[i], event) != NULL;
	return names_a_block;
}

GMT_NOINLINE void gmt_use_hide(uint64_t address, uint64_t event)
{
	struct gmt_block *block = gmt_use_name(address, event);
	if (block)
		block->is_hidden = true;
}

void gmt_use_share(uint64_t address, uint64_t bytes)
{
	uint64_t end = address + gmt_max(bytes, 1);
	struct gmt_segment *segment;
	for (uint64_t at = address; at < end && (segment = gmt_segments_around(at));) {
		segment->is_shared = has_shared_segments = true;
		at = segment->address + segment->bytes;
		address = gmt_min(address, segment->address);
		end = gmt_max(end, at);
	}
	for (uint64_t start; end > address && (start = gmt_starts_floor(end - 1)); end = start) {
		struct gmt_block *block = starting_at(start);
		if (block && start + block->bytes > address)
			block->is_hidden = true;
	}
}

GMT_AFTER_FORK(reset)
{
	memset(recent, 0, sizeof(recent));
	gmt_use_bounds.low = gmt_use_bounds.high = 0;
	has_shared_segments = false;
}
