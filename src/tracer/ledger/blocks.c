#include "tracer/ledger/blocks.h"

#include "tracer/core/fork.h"
#include "tracer/core/table.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/recent.h"
#include "tracer/ledger/segments.h"
#include "tracer/ledger/use.h"

/* uthash rehashes a whole table at once, while the allocating thread waits. Neighbours share a
 * table, so that a program with few segments keeps few tables in the processor's cache. */
enum { SHARD_BITS = 8, SHARDS = 1 << SHARD_BITS, NEIGHBOURHOOD_BITS = 21 };
enum { COPY_SLICE = 512, LATEST_BITS = 11 };

static struct gmt_table tables[GMT_SPACE_COUNT * SHARDS];
static size_t block_count;

/* Pools hand out the same addresses over and over. So the latest records can be found without their
 * table, and one that is here stays in that when its block is freed, with no site. */
static struct latest {
	uint64_t key;
	struct gmt_block *record;
} latest[GMT_SPACE_COUNT][1 << LATEST_BITS];
static bool has_latest[GMT_SPACE_COUNT]; /* spares a fork the pages of the others */
static uint32_t period;

/* Flipping the colour marks every block as still to be copied. */
static struct copy {
	bool colour;
	struct gmt_block *to;
	size_t next_table;
	struct gmt_block *cursor;
} copy;

static struct gmt_table *table_for(enum gmt_space space, uint64_t key)
{
	uint64_t shard = gmt_hash_word(0, key >> NEIGHBOURHOOD_BITS) >> (64 - SHARD_BITS);
	return &tables[(size_t)space * SHARDS + shard];
}

static inline struct latest *latest_for(enum gmt_space space, uint64_t key)
{
	return &latest[space][gmt_hash_word(0, key) >> (64 - LATEST_BITS)];
}

struct gmt_block *gmt_blocks_find(enum gmt_space space, uint64_t key)
{
	const struct latest *slot = latest_for(space, key);
	if (slot->key == key && slot->record)
		return slot->record->site ? slot->record : NULL;
	return gmt_table_find(table_for(space, key), key);
}

/* Called before any block changes or goes. */
static void copy_if_due(struct gmt_block *block)
{
	if (block->colour != copy.colour) {
		block->colour = copy.colour;
		*copy.to++ = *block;
	}
}

void gmt_blocks_begin_copy(struct gmt_block *to)
{
	copy = (struct copy){ .colour = !copy.colour, .to = to };
}

/* Returns whether there is more. */
static bool copy_slice(void)
{
	for (size_t i = 0; i < COPY_SLICE; i++) {
		while (!copy.cursor && copy.next_table < GMT_LENGTH(tables))
			copy.cursor = gmt_table_next(&tables[copy.next_table++], NULL);
		if (!copy.cursor)
			return false;
		if (copy.cursor->site)
			copy_if_due(copy.cursor);
		copy.cursor = gmt_table_next(NULL, copy.cursor);
	}
	return true;
}

void gmt_blocks_finish_copy(void)
{
	gmt_lock();
	while (copy_slice())
		gmt_lock_give_way();
	gmt_unlock();
}

static void visit_table(enum gmt_space space, const struct gmt_table *table,
			void (*visit)(const struct gmt_live_block *live, void *data), void *data)
{
	struct gmt_block *next = gmt_table_next(table, NULL);
	while (next) {
		struct gmt_live_block live = { *next, space, gmt_table_key(next) };
		next = gmt_table_next(table, next);
		if (live.block.site)
			visit(&live, data);
	}
}

static void visit_space(enum gmt_space space,
			void (*visit)(const struct gmt_live_block *live, void *data), void *data)
{
	for (size_t shard = 0; shard < SHARDS; shard++)
		visit_table(space, &tables[(size_t)space * SHARDS + shard], visit, data);
}

static void enter_segment(struct gmt_block *block)
{
	if (block->site->key.backs && block->address)
		gmt_segments_add((struct gmt_segment){ .address = block->address,
						       .bytes = block->bytes,
						       .block = block,
						       .pool = block->site->key.backs });
}

static void take_if_inside(const struct gmt_live_block *live, void *data)
{
	const struct gmt_segment *segment = data;
	if (live->block.site->key.pool == segment->pool &&
	    live->key - segment->address < segment->bytes)
		gmt_blocks_take(live->space, live->key, NULL);
}

/* A pool may be given up with blocks still in it, which then go untold. An arena does so all the
 * time, so only the tables that can have its blocks are searched. */
GMT_NOINLINE static void leave_segment(const struct gmt_block *block)
{
	struct gmt_segment segment;
	if (!block->site->key.backs || !block->address ||
	    !gmt_segments_remove(block->address, &segment) || !segment.carved_count)
		return;
	uint64_t first = segment.address >> NEIGHBOURHOOD_BITS;
	uint64_t last = (segment.address + segment.bytes - 1) >> NEIGHBOURHOOD_BITS;
	if (last - first >= SHARDS) {
		visit_space(GMT_SPACE_TENSOR, take_if_inside, &segment);
		return;
	}
	for (uint64_t i = first; i <= last; i++)
		visit_table(GMT_SPACE_TENSOR, table_for(GMT_SPACE_TENSOR, i << NEIGHBOURHOOD_BITS),
			    take_if_inside, &segment);
}

void gmt_blocks_place(struct gmt_block *block, uint64_t address)
{
	copy_if_due(block);
	leave_segment(block);
	gmt_use_forget(block);
	block->address = address;
	enter_segment(block);
	gmt_use_watch(block);
}

void gmt_blocks_resize(struct gmt_block *block, uint64_t bytes)
{
	copy_if_due(block);
	gmt_use_forget(block);
	gmt_site_adjust(block->site, (int64_t)(bytes - block->bytes), 0);
	block->bytes = bytes;
	block->is_watched = false;
	if (bytes)
		gmt_use_watch(block);
}

static void release(struct gmt_block *block)
{
	copy_if_due(block);
	if (block->is_carved)
		gmt_segments_count(block->address, -1);
	gmt_use_forget(block);
	struct gmt_pool_record *backed = block->site->key.backs;
	if (backed && backed->new_segment == block)
		backed->new_segment = NULL;
	if (backed && !block->from_capture)
		backed->capture_is_stuck = false;
	if (backed)
		leave_segment(block);
	gmt_site_free(block->site, block->bytes);
	gmt_recent_freed(block->site, block->bytes, block->birth);
	gmt_piles_note_death(block);
}

GMT_NOINLINE static void remove_record(enum gmt_space space, struct gmt_block *record)
{
	if (record == copy.cursor)
		copy.cursor = gmt_table_next(NULL, record);
	gmt_table_remove(table_for(space, gmt_table_key(record)), record, sizeof(*record));
}

GMT_NOINLINE static void make_latest(struct latest *slot, enum gmt_space space, uint64_t key)
{
	if (slot->record && !slot->record->site)
		remove_record(space, slot->record);
	has_latest[space] = true;
	slot->key = key;
	slot->record = gmt_table_ensure(table_for(space, key), key, sizeof(*slot->record));
}

/* It was freed where we could not see that. */
GMT_NOINLINE static void release_stale(struct gmt_block *block)
{
	release(block);
}

/* The record for a block that is about to be put under this key, or NULL. */
static struct gmt_block *make_room(enum gmt_space space, uint64_t key)
{
	struct latest *slot = latest_for(space, key);
	if (slot->key != key || !slot->record)
		make_latest(slot, space, key);
	struct gmt_block *record = slot->record;
	if (record && record->site)
		release_stale(record);
	else if (record)
		block_count++;
	return record;
}

static void settle(struct gmt_block *record)
{
	record->colour = copy.colour;
	enter_segment(record);
	gmt_use_watch(record);
	if (record->is_carved)
		gmt_segments_count(record->address, 1);
}

/* Allocators round a segment's size up, so it does not show that requests are rising. */
static void note_request(struct gmt_block *record)
{
	const struct gmt_site_key *key = &record->site->key;
	if (key->backs && key->backs->kind == GMT_POOL_CACHE) {
		key->backs->new_segment = record;
	} else if (key->pool && key->pool->new_segment) {
		key->pool->new_segment->request_bytes = record->bytes;
		key->pool->new_segment = NULL;
	}
}

static void settle_new(struct gmt_block *record)
{
	record->born_ms = gmt_sites_now_ms() & ((UINT64_C(1) << 40) - 1);
	record->period = period;
	record->references = 1;
	settle(record);
	note_request(record);
	gmt_site_allocate(record->site, record->bytes);
	record->born_event = record->site->facts.last_event;
	record->birth = gmt_recent_born(record->site, record->bytes) & GMT_BIRTH_MASK;
	gmt_piles_note_birth(record);
}

void gmt_blocks_add(enum gmt_space space, uint64_t key, struct gmt_block block)
{
	struct gmt_block *record = block.site ? make_room(space, key) : NULL;
	if (!record)
		return;
	*record = block;
	settle_new(record);
}

void gmt_blocks_add_tensor(struct gmt_site_record *site, uint64_t address, uint64_t bytes,
			   bool is_carved)
{
	struct gmt_block *record = site ? make_room(GMT_SPACE_TENSOR, address) : NULL;
	if (!record)
		return;
	*record = (struct gmt_block){
		.address = address, .bytes = bytes, .site = site, .is_carved = is_carved
	};
	settle_new(record);
}

static void drop_reference(enum gmt_space space, uint64_t key, struct gmt_block *block)
{
	if (--block->references)
		return;
	release(block);
	block->site = NULL;
	if (latest_for(space, key)->record != block)
		remove_record(space, block);
	block_count--;
}

bool gmt_blocks_take(enum gmt_space space, uint64_t key, struct gmt_block *taken)
{
	struct gmt_block *block = gmt_blocks_find(space, key);
	if (!block)
		return false;
	if (taken)
		*taken = *block;
	drop_reference(space, key, block);
	return true;
}

void gmt_blocks_take_from(const char *pool, uint64_t address)
{
	struct gmt_block *block = gmt_blocks_find(GMT_SPACE_TENSOR, address);
	if (block && block->site->key.pool && block->site->key.pool->name == pool)
		drop_reference(GMT_SPACE_TENSOR, address, block);
}

void gmt_blocks_restore(enum gmt_space space, uint64_t key, const struct gmt_block *taken)
{
	struct gmt_block *record = gmt_blocks_find(space, key);
	if (record && taken->references > 1) {
		record->references++;
	} else if (!record && (record = make_room(space, key))) {
		*record = *taken;
		settle(record);
		gmt_site_adjust(taken->site, (int64_t)taken->bytes, 1);
		record->birth = gmt_recent_born(record->site, record->bytes) & GMT_BIRTH_MASK;
	}
}

size_t gmt_blocks_count(void)
{
	return block_count;
}

uint32_t gmt_blocks_next_period(void)
{
	return ++period;
}

void gmt_blocks_visit(void (*visit)(const struct gmt_live_block *live, void *data), void *data)
{
	for (enum gmt_space space = 0; space < GMT_SPACE_COUNT; space++)
		visit_space(space, visit, data);
}

GMT_AFTER_FORK(reset)
{
	memset(tables, 0, sizeof(tables));
	for (size_t space = 0; space < GMT_SPACE_COUNT; space++)
		if (has_latest[space])
			memset(latest[space], 0, sizeof(latest[space]));
	block_count = 0;
	copy = (struct copy){ 0 };
}
