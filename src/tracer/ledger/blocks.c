#include "tracer/ledger/blocks.h"

#include "base/clock.h"
#include "tracer/core/table.h"
#include "tracer/ledger/segments.h"

/* uthash rehashes a whole table at once, while the allocating thread waits. */
enum { SHARD_BITS = 6 };

struct record {
	struct gmt_block block;
	uint64_t key;
};

static struct gmt_table tables[GMT_SPACE_COUNT][1 << SHARD_BITS];
static size_t block_count;
static uint32_t period;

static struct gmt_table *table_for(enum gmt_space space, uint64_t key)
{
	return &tables[space][gmt_hash_word(0, key) >> (64 - SHARD_BITS)];
}

struct gmt_block *gmt_blocks_find(enum gmt_space space, uint64_t key)
{
	return gmt_table_find(table_for(space, key), key);
}

static void visit_space(enum gmt_space space,
			void (*visit)(const struct gmt_live_block *live, void *data), void *data)
{
	for (size_t shard = 0; shard < GMT_LENGTH(tables[space]); shard++) {
		struct record *next = gmt_table_next(&tables[space][shard], NULL);
		while (next) {
			struct gmt_live_block live = { next->block, space, next->key };
			next = gmt_table_next(&tables[space][shard], next);
			visit(&live, data);
		}
	}
}

static void enter_segment(const struct gmt_block *block)
{
	if (block->account->key.backs && block->address)
		gmt_segments_add((struct gmt_segment){ .address = block->address,
						       .bytes = block->bytes,
						       .pool = block->account->key.backs });
}

static void take_if_inside(const struct gmt_live_block *live, void *data)
{
	const struct gmt_segment *segment = data;
	if (live->block.account->key.pool == segment->pool &&
	    live->key - segment->address < segment->bytes)
		gmt_blocks_take(live->space, live->key, NULL);
}

/* A pool may be given up with blocks still in it, which then go untold. */
static void leave_segment(const struct gmt_block *block)
{
	struct gmt_segment segment;
	if (block->account->key.backs && block->address &&
	    gmt_segments_remove(block->address, &segment) && segment.carved_count)
		visit_space(GMT_SPACE_TENSOR, take_if_inside, &segment);
}

void gmt_blocks_place(struct gmt_block *block, uint64_t address)
{
	leave_segment(block);
	block->address = address;
	enter_segment(block);
}

static void release(const struct gmt_block *block)
{
	if (block->is_carved)
		gmt_segments_count(block->address, -1);
	leave_segment(block);
	gmt_account_free(block->account, block->bytes);
}

static bool store(enum gmt_space space, uint64_t key, const struct gmt_block *block)
{
	struct record *record = gmt_table_ensure(table_for(space, key), key, sizeof(*record));
	if (!record)
		return false;
	if (record->block.account)
		release(&record->block);
	else
		block_count++;
	*record = (struct record){ *block, key };
	enter_segment(block);
	if (block->is_carved)
		gmt_segments_count(block->address, 1);
	return true;
}

void gmt_blocks_add(enum gmt_space space, uint64_t key, struct gmt_block block)
{
	block.born_ms = gmt_clock_ms();
	block.period = period;
	block.references = 1;
	if (block.account && store(space, key, &block))
		gmt_account_allocate(block.account, block.bytes);
}

bool gmt_blocks_take(enum gmt_space space, uint64_t key, struct gmt_block *taken)
{
	struct gmt_block *block = gmt_blocks_find(space, key);
	if (!block)
		return false;
	if (taken)
		*taken = *block;
	if (--block->references == 0) {
		release(block);
		gmt_table_remove(table_for(space, key), block, sizeof(struct record));
		block_count--;
	}
	return true;
}

void gmt_blocks_restore(enum gmt_space space, uint64_t key, const struct gmt_block *taken)
{
	struct gmt_block *still_there = gmt_blocks_find(space, key);
	if (still_there && taken->references > 1)
		still_there->references++;
	else if (!still_there && store(space, key, taken))
		gmt_account_adjust(taken->account, (int64_t)taken->bytes, 1);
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

void gmt_blocks_forget(void)
{
	memset(tables, 0, sizeof(tables));
	block_count = 0;
	gmt_segments_forget();
}
