#include "tracer/dump/reserve.h"

void gmt_reserve_blame_growth(struct gmt_dump *dump)
{
	uint64_t *largest =
		gmt_arena_alloc(dump->arena, dump->snapshot.pools.count, sizeof(uint64_t));
	for (struct gmt_site_record *site = gmt_sites_first(); largest && site; site = site->next) {
		const struct gmt_pool_record *pool = site->key.backs;
		if (pool && site->facts.bytes > largest[pool->export_index]) {
			largest[pool->export_index] = site->facts.bytes;
			dump->pool_callsites[pool->export_index] = site->key.callsite;
		}
	}
}

static int by_address(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_block *)a)->address,
			 ((const struct gmt_block *)b)->address);
}

static bool is_in(const struct gmt_pool_record *pool, size_t index)
{
	return pool && pool->export_index == index;
}

struct survey {
	struct gmt_dump *dump;
	size_t index;
	struct gmt_pool *pool;
	const struct gmt_block *cursor; /* no block before it reaches the current segment */
	uint64_t hole_start;
	uint64_t previous_end;
	uint64_t most_free_bytes;
};

static void note_hole(struct survey *survey, uint64_t end)
{
	survey->pool->largest_hole_bytes =
		gmt_max(survey->pool->largest_hole_bytes, gmt_excess(end, survey->hole_start));
}

/* Returns the bytes of the segment that are in use, and the largest block that uses them. */
static uint64_t survey_blocks(struct survey *survey, const struct gmt_block *segment,
			      const struct gmt_block **largest)
{
	const struct gmt_block *end = survey->dump->blocks.items + survey->dump->blocks.count;
	uint64_t segment_end = segment->address + segment->bytes;
	uint64_t used_bytes = 0;
	while (survey->cursor < end &&
	       (!is_in(survey->cursor->site->key.pool, survey->index) ||
		survey->cursor->address + survey->cursor->bytes <= segment->address))
		survey->cursor++;
	if (!segment->is_page || segment->address != survey->previous_end)
		survey->hole_start = segment->address;

	for (const struct gmt_block *block = survey->cursor;
	     block < end && block->address < segment_end; block++) {
		if (!is_in(block->site->key.pool, survey->index))
			continue;
		used_bytes += gmt_excess(gmt_min(block->address + block->bytes, segment_end),
					 gmt_max(block->address, segment->address));
		if (!*largest || block->bytes > (*largest)->bytes)
			*largest = block;
		note_hole(survey, block->address);
		survey->hole_start = block->address + block->bytes;
	}
	note_hole(survey, segment_end);
	survey->previous_end = segment_end;
	return used_bytes;
}

static void survey_segment(struct survey *survey, const struct gmt_block *segment)
{
	struct gmt_dump *dump = survey->dump;
	const struct gmt_block *largest = NULL;
	uint64_t free_bytes = segment->bytes;
	if (segment->address)
		free_bytes = gmt_excess(free_bytes, survey_blocks(survey, segment, &largest));

	if (segment->from_capture && dump->graphs_exist)
		survey->pool->graph_bytes += free_bytes;
	else if (!largest)
		survey->pool->releasable_bytes += free_bytes;
	else if (largest->site->export_index != GMT_NONE)
		dump->snapshot.sites.items[largest->site->export_index].stranded_bytes +=
			free_bytes;

	segment->site->free_bytes += free_bytes;
	if (segment->site->free_bytes > survey->most_free_bytes) {
		survey->most_free_bytes = segment->site->free_bytes;
		dump->pool_callsites[survey->index] = segment->site->key.callsite;
	}
}

static void explain_cache(struct gmt_dump *dump, size_t index)
{
	struct survey survey = {
		.dump = dump,
		.index = index,
		.pool = &dump->snapshot.pools.items[index],
		.cursor = dump->blocks.items,
	};
	GMT_EACH(block, dump->blocks) {
		if (is_in(block->site->key.backs, index))
			survey_segment(&survey, block);
	}
}

/* The driver backs these pools in chunks, and can give back those that no live block touches. */
static void explain_chunks(struct gmt_dump *dump, size_t index)
{
	struct gmt_pool *pool = &dump->snapshot.pools.items[index];
	uint64_t touched_bytes = 0;
	uint64_t counted_to = 0;
	GMT_EACH(block, dump->blocks) {
		if (!is_in(block->site->key.pool, index))
			continue;
		uint64_t chunk = gmt_max(block->site->key.pool->chunk_bytes, 1);
		uint64_t start = gmt_max(block->address / chunk * chunk, counted_to);
		counted_to =
			gmt_max((block->address + block->bytes + chunk - 1) / chunk * chunk, start);
		touched_bytes += counted_to - start;
	}
	pool->releasable_bytes =
		gmt_excess(pool->reserved_bytes, gmt_max(touched_bytes, pool->live_bytes));
}

static void take_from(uint64_t *bytes, uint64_t floor, uint64_t *wanted)
{
	uint64_t taken = gmt_min(*wanted, gmt_excess(*bytes, floor));
	*bytes -= taken;
	*wanted -= taken;
}

static bool is_frameworks(const struct gmt_pool *pool)
{
	return pool->kind == GMT_POOL_CACHE || pool->kind == GMT_POOL_ARENA;
}

/* The driver may serve a buffer from pages that it took for another of its pools, or for itself. */
static void cover_shortfall(struct gmt_snapshot *snapshot, struct gmt_pool *pool)
{
	uint64_t wanted = gmt_excess(pool->live_bytes, pool->reserved_bytes);
	pool->reserved_bytes += wanted;
	if (snapshot->devices.items[pool->device].source != GMT_SOURCE_KERNEL)
		return;
	GMT_EACH(other, snapshot->pools) {
		if (other->device == pool->device && !is_frameworks(other))
			take_from(&other->reserved_bytes, other->live_bytes, &wanted);
	}
	GMT_EACH(site, snapshot->sites) {
		if (site->device == pool->device && site->kind == GMT_KIND_CONTEXT &&
		    !is_frameworks(pool))
			take_from(&site->bytes, 0, &wanted);
	}
}

void gmt_reserve_explain(struct gmt_dump *dump)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	GMT_SORT(dump->blocks, by_address);
	GMT_EACH(pool, snapshot->pools)
		cover_shortfall(snapshot, pool);
	for (size_t i = 0; i < snapshot->pools.count; i++) {
		enum gmt_pool_kind kind = snapshot->pools.items[i].kind;
		if (kind == GMT_POOL_CACHE)
			explain_cache(dump, i);
		else if (kind == GMT_POOL_STREAM_ORDERED || kind == GMT_POOL_GRAPH)
			explain_chunks(dump, i);
	}
}

void gmt_reserve_list_segments(struct gmt_dump *dump)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	struct gmt_extent *pages = NULL;
	GMT_EACH(block, dump->blocks) {
		const struct gmt_pool_record *pool = block->site->key.backs;
		if (!pool || !block->address ||
		    !is_frameworks(&snapshot->pools.items[pool->export_index]))
			continue;
		if (block->is_page && pages && pages->pool == pool->export_index &&
		    pages->address + pages->bytes == block->address) {
			pages->bytes += block->bytes;
			continue;
		}
		struct gmt_extent *added = GMT_APPEND(dump->arena, snapshot->segments);
		if (!added)
			return;
		*added = (struct gmt_extent){ block->address, block->bytes, pool->export_index };
		pages = block->is_page ? added : NULL;
	}
}
