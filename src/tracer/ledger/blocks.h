/* Every live buffer, in uthash tables. Needs the lock. */
#pragma once

#include "tracer/ledger/block.h"
#include "tracer/ledger/sites.h"

/* The same number may be a key in several of these at once. */
enum gmt_space {
	GMT_SPACE_ADDRESS, /* what the driver returned */
	GMT_SPACE_TENSOR,
	GMT_SPACE_HANDLE, /* arrays and virtual-memory allocations */
	GMT_SPACE_REGISTERED,
	GMT_SPACE_COUNT,
};

struct gmt_live_block {
	struct gmt_block block;
	enum gmt_space space;
	uint64_t key;
};

/* Enters the block in its site too. A block still under that key was freed where we could not
 * see it, and is replaced. Nothing happens if the block has no site. */
void gmt_blocks_add(enum gmt_space space, uint64_t key, struct gmt_block block);

/* The same for a pool's block, without copying one. */
void gmt_blocks_add_tensor(struct gmt_site_record *site, uint64_t address, uint64_t bytes,
			   bool is_carved);

struct gmt_block *gmt_blocks_find(enum gmt_space space, uint64_t key);

/* Drops one reference, and frees the block with the last. False for an unknown key. `taken`, if not
 * NULL, gets the block as it was. */
bool gmt_blocks_take(enum gmt_space space, uint64_t key, struct gmt_block *taken);

/* The same for a tensor, but only if it is carved from the pool of this name. */
void gmt_blocks_take_from(const char *pool, uint64_t address);

/* Takes back a gmt_blocks_take(), because the driver refused the free. */
void gmt_blocks_restore(enum gmt_space space, uint64_t key, const struct gmt_block *taken);

/* Gives a live block another address, or with 0 none. */
void gmt_blocks_place(struct gmt_block *block, uint64_t address);

/* Changes a live block's size, and its site's with it. */
void gmt_blocks_resize(struct gmt_block *block, uint64_t bytes);

size_t gmt_blocks_count(void);

/* Returns the period that blocks are given from now on. The first is 0. */
uint32_t gmt_blocks_next_period(void);

/* Copies the gmt_blocks_count() blocks that are live now, as they are now, without keeping the
 * program waiting. The second call must follow, without the lock. One copy at a time. */
void gmt_blocks_begin_copy(struct gmt_block *to);
void gmt_blocks_finish_copy(void);

/* The visitor may take the block that it is given, and no other. */
void gmt_blocks_visit(void (*visit)(const struct gmt_live_block *live, void *data), void *data);
