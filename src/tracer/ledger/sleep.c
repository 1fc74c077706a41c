#include "tracer/ledger/sleep.h"

#include "tracer/core/table.h"

struct sleeper {
	uint64_t address;
	uint64_t bytes;
	struct gmt_site_record *site;
};

/* By address. */
static struct gmt_table segments;
static struct gmt_table tensor_bytes;

static struct gmt_block *tensor_in(const struct gmt_live_block *live, const struct sleeper *segment)
{
	return live->space == GMT_SPACE_TENSOR && live->key - segment->address < segment->bytes
		       ? gmt_blocks_find(live->space, live->key)
		       : NULL;
}

static void empty_tensor(const struct gmt_live_block *live, void *segment)
{
	struct gmt_block *tensor = tensor_in(live, segment);
	uint64_t *bytes =
		tensor ? gmt_table_ensure(&tensor_bytes, live->key, sizeof(*bytes)) : NULL;
	if (!bytes)
		return;
	*bytes = tensor->bytes;
	gmt_blocks_resize(tensor, 0);
}

/* One that was made meanwhile, perhaps in a freed one's place, has its size. */
static void refill_tensor(const struct gmt_live_block *live, void *segment)
{
	struct gmt_block *tensor = tensor_in(live, segment);
	uint64_t *bytes = tensor ? gmt_table_find(&tensor_bytes, live->key) : NULL;
	if (!bytes)
		return;
	if (!tensor->bytes)
		gmt_blocks_resize(tensor, *bytes);
	gmt_table_remove(&tensor_bytes, bytes, sizeof(*bytes));
}

void gmt_sleep_begin(const struct gmt_block *segment)
{
	const struct gmt_pool_record *pool = segment->site->key.backs;
	struct sleeper *sleeper =
		pool && pool->kind == GMT_POOL_CACHE
			? gmt_table_ensure(&segments, segment->address, sizeof(*sleeper))
			: NULL;
	if (!sleeper)
		return;
	*sleeper = (struct sleeper){ segment->address, segment->bytes, segment->site };
	gmt_blocks_visit(empty_tensor, sleeper);
}

void gmt_sleep_end(uint64_t address, uint64_t bytes, uint64_t handle)
{
	struct sleeper *sleeper = gmt_table_find(&segments, address);
	struct gmt_block *block = sleeper ? gmt_blocks_find(GMT_SPACE_HANDLE, handle) : NULL;
	if (block && block->references == 1 && block->site->key.kind == GMT_KIND_BUFFER &&
	    bytes == sleeper->bytes && block->site->key.gpu == sleeper->site->key.gpu) {
		struct gmt_block segment = { .bytes = block->bytes,
					     .site = sleeper->site,
					     .is_page = true };
		gmt_blocks_add(GMT_SPACE_HANDLE, handle, segment);
		gmt_blocks_visit(refill_tensor, sleeper);
	}
	if (sleeper)
		gmt_table_remove(&segments, sleeper, sizeof(*sleeper));
}
