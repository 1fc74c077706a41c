#include "tracer/dump/reserve.h"

#include "base/map.h"
#include "tracer/core/adapter.h"
#include "tracer/lang/python_search.h"
#include "tracer/stacks/tree.h"

enum { PYTHON_SECONDS = 1 };

void gmt_reserve_blame_growth(struct gmt_dump *dump)
{
	uint64_t *largest =
		gmt_arena_alloc(dump->arena, dump->snapshot.pools.count, sizeof(uint64_t));
	for (struct gmt_site_record *site = NULL;
	     largest && (site = gmt_sites_next_frozen(site));) {
		const struct gmt_pool_record *pool = site->key.backs;
		uint64_t bytes = pool ? gmt_site_frozen(site)->facts.bytes : 0;
		if (bytes && bytes > largest[pool->export_index]) {
			largest[pool->export_index] = bytes;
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
	const struct gmt_private_pools *private_pools;
	struct gmt_map tallies;
};

/* How far the count of one entry of the snapshot's reserves has got. */
struct tally {
	size_t index;
	uint64_t latest_event;
};

static const struct gmt_private_pools *private_pools_of(const struct gmt_pool *pool)
{
	GMT_EACH_ADAPTER(row) {
		if ((*row)->name == pool->name && pool->kind == GMT_POOL_CACHE)
			return (*row)->private_pools;
	}
	return NULL;
}

static bool passes_through(const struct gmt_callsite *callsite, const char *file)
{
	const struct gmt_node *node = callsite->node;
	while (node && !gmt_ends_with(node->frame->file, file))
		node = node->caller;
	return node != NULL;
}

/* Graphs can share a pool, so none of it is taken to be releasable until the last has gone. */
static enum gmt_hold hold_of(const struct survey *survey, const struct gmt_block *segment)
{
	if (!survey->private_pools)
		return segment->stream_is_dead ? GMT_HOLD_DEAD_STREAM : GMT_HOLD_CACHE;
	if (segment->capture_failed)
		return GMT_HOLD_FAILED_CAPTURE;
	if (segment->from_capture)
		return survey->dump->graphs_exist ? GMT_HOLD_GRAPH : GMT_HOLD_CACHE;
	if ((survey->dump->graphs_exist || segment->is_private) &&
	    passes_through(segment->site->key.callsite, survey->private_pools->graph_file))
		return GMT_HOLD_GRAPH;
	return segment->is_private ? GMT_HOLD_PRIVATE_POOL : GMT_HOLD_CACHE;
}

static void list_empty(struct survey *survey, const struct gmt_block *segment, enum gmt_hold hold)
{
	struct gmt_dump *dump = survey->dump;
	struct gmt_snapshot *snapshot = &dump->snapshot;
	struct tally *tally =
		gmt_map_record(dump->arena, &survey->tallies,
			       gmt_hash_word((uintptr_t)segment->site, hold), sizeof(*tally));
	if (!tally)
		return;
	if (!tally->index) {
		struct gmt_reserve added = {
			.pool = (uint32_t)survey->index,
			.stack = gmt_dump_stack(dump, segment->site->key.callsite),
			.hold = hold,
			.first_event = UINT64_MAX,
		};
		if (!GMT_PUSH(dump->arena, snapshot->reserves, added))
			return;
		tally->index = snapshot->reserves.count;
	}
	struct gmt_reserve *reserve = &snapshot->reserves.items[tally->index - 1];
	/* The pages that one allocation took lie side by side, and are of one age. */
	reserve->steps += !reserve->bytes || segment->born_event != tally->latest_event;
	reserve->bytes += segment->bytes;
	tally->latest_event = segment->born_event;
	reserve->first_event = gmt_min(reserve->first_event, segment->born_event);
	reserve->last_event = gmt_max(reserve->last_event, segment->born_event);
	if (segment->request_bytes && segment->born_event == reserve->first_event)
		reserve->first_bytes = segment->request_bytes;
	if (segment->request_bytes && segment->born_event == reserve->last_event)
		reserve->last_bytes = segment->request_bytes;
}

/* The figure that the segment's free space counts in, or NULL if it lies between live blocks. */
static uint64_t *share_for(const struct survey *survey, const struct gmt_block *segment,
			   enum gmt_hold hold, bool is_empty)
{
	struct gmt_pool *pool = survey->pool;
	if (hold == GMT_HOLD_GRAPH)
		return &pool->graph_bytes;
	if (hold == GMT_HOLD_PRIVATE_POOL)
		return &pool->private_bytes;
	if (hold == GMT_HOLD_FAILED_CAPTURE ||
	    (is_empty && survey->private_pools && segment->site->key.backs->capture_is_stuck))
		return &pool->failed_capture_bytes;
	return is_empty ? &pool->releasable_bytes : NULL;
}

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

	enum gmt_hold hold = free_bytes ? hold_of(survey, segment) : GMT_HOLD_CACHE;
	uint64_t *share = share_for(survey, segment, hold, !largest);
	survey->pool->is_paged |= segment->is_page;
	if (!largest)
		list_empty(survey, segment, hold);
	if (!largest && hold == GMT_HOLD_DEAD_STREAM)
		survey->pool->dead_stream_bytes += free_bytes;
	if (share)
		*share += free_bytes;
	else if (largest && largest->site->export_index != GMT_NONE)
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
		.private_pools = private_pools_of(&dump->snapshot.pools.items[index]),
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

static bool mark_private(struct gmt_dump *dump, const char *ranges)
{
	bool has_marked = false;
	uint64_t address;
	for (char *rest = (char *)ranges; rest && (address = strtoull(rest, &rest, 10));) {
		uint64_t bytes = strtoull(rest, &rest, 10);
		size_t low = 0;
		for (size_t high = dump->blocks.count; low < high;) {
			size_t middle = low + (high - low) / 2;
			if (dump->blocks.items[middle].address < address)
				low = middle + 1;
			else
				high = middle;
		}
		for (;
		     low < dump->blocks.count && dump->blocks.items[low].address - address < bytes;
		     low++)
			has_marked = dump->blocks.items[low].is_private = true;
	}
	return has_marked;
}

static void explain_caches_again(struct gmt_dump *dump)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	snapshot->reserves = (__typeof__(snapshot->reserves)){ 0 };
	GMT_EACH(site, snapshot->sites)
		site->stranded_bytes = 0;
	for (size_t i = 0; i < snapshot->pools.count; i++) {
		struct gmt_pool *pool = &snapshot->pools.items[i];
		if (pool->kind != GMT_POOL_CACHE)
			continue;
		pool->releasable_bytes = pool->dead_stream_bytes = pool->graph_bytes =
			pool->failed_capture_bytes = 0;
		explain_cache(dump, i);
	}
}

void gmt_reserve_ask_python(struct gmt_dump *dump)
{
	const struct gmt_private_pools *asked = NULL;
	bool has_marked = false;
	GMT_EACH(pool, dump->snapshot.pools) {
		const struct gmt_private_pools *kind = private_pools_of(pool);
		if (!kind || kind == asked || !pool->releasable_bytes)
			continue;
		asked = kind;
		has_marked |= mark_private(dump, gmt_python_search(dump->arena, kind->source,
								   "find", "", 0, PYTHON_SECONDS));
	}
	if (has_marked)
		explain_caches_again(dump);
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
