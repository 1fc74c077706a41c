#include "tracer/dump/dump.h"

#include "base/clock.h"
#include "tracer/core/collections.h"
#include "tracer/core/heap.h"
#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/cuda/driver.h"
#include "tracer/dump/reserve.h"
#include "tracer/hooks/handlers.h"
#include "tracer/ledger/incidents.h"
#include "tracer/lifecycle/startup.h"

/* Nodes, frames and modules never change, so they are exported without the lock. Each carries its
 * index in the snapshot whose serial it bears. */
static uint32_t export_module(struct gmt_collection *collection, struct gmt_loaded *module)
{
	if (!module)
		return GMT_NONE;
	if (module->export_serial != collection->serial) {
		struct gmt_module *added =
			GMT_APPEND(collection->arena, collection->snapshot.modules);
		if (!added)
			return GMT_NONE;
		*added = (struct gmt_module){ module->path, module->build_id };
		module->export_serial = collection->serial;
		module->export_index = (uint32_t)collection->snapshot.modules.count - 1;
	}
	return module->export_index;
}

static uint32_t export_frame(struct gmt_collection *collection, struct gmt_tree_frame *frame)
{
	if (frame->export_serial != collection->serial) {
		struct gmt_frame *added =
			GMT_APPEND(collection->arena, collection->snapshot.frames);
		if (!added)
			return GMT_NONE;
		*added = (struct gmt_frame){
			.module = export_module(collection, frame->module),
			.offset = frame->offset,
			.function = frame->function,
			.file = frame->file,
			.line = frame->line,
		};
		frame->export_serial = collection->serial;
		frame->export_index = (uint32_t)collection->snapshot.frames.count - 1;
	}
	return frame->export_index;
}

static uint32_t export_node(struct gmt_collection *collection, struct gmt_node *node)
{
	if (!node)
		return GMT_NONE;
	if (node->export_serial != collection->serial) {
		uint32_t caller = export_node(collection, node->caller);
		struct gmt_stack *added =
			GMT_APPEND(collection->arena, collection->snapshot.stacks);
		if (!added)
			return GMT_NONE;
		*added = (struct gmt_stack){ export_frame(collection, node->frame), caller };
		node->export_serial = collection->serial;
		node->export_index = (uint32_t)collection->snapshot.stacks.count - 1;
	}
	return node->export_index;
}

static uint32_t export_stack(struct gmt_collection *collection, const struct gmt_origin *origin)
{
	return export_node(collection, origin ? origin->node : NULL);
}

static void copy_windows(struct gmt_arena *arena, const struct gmt_history *history,
			 uint64_t **items, size_t *count)
{
	size_t windows = gmt_history_windows(history);
	*items = gmt_arena_alloc(arena, windows, sizeof(uint64_t));
	if (*items) {
		memcpy(*items, history->floors, windows * sizeof(uint64_t));
		*count = windows;
	}
}

static uint64_t unlisted_bytes(const struct gmt_reservoir *pool)
{
	return pool->unlisted ? gmt_excess(gmt_min(pool->read_bytes, pool->reserved_bytes),
					   pool->used_bytes)
			      : 0;
}

/* If its allocator's reports reached us, a pool with memory would have had a block by now. */
static bool is_unseen(const struct gmt_reservoir *pool)
{
	return (pool->kind == GMT_POOL_CACHE || pool->kind == GMT_POOL_ARENA) && !pool->seen_inside;
}

static void copy_gpu(struct gmt_collection *collection, struct gmt_gpu *gpu)
{
	struct gmt_snapshot *snapshot = &collection->snapshot;
	struct gmt_device *device = GMT_APPEND(collection->arena, snapshot->devices);
	if (!device)
		return;
	gpu->export_index = (uint32_t)snapshot->devices.count - 1;
	*device = gpu->facts;
	device->total_bytes = gmt_gpu_total(gpu);
	device->peak_total_bytes = gmt_max(device->peak_total_bytes, device->total_bytes);
	device->peak_stack = export_stack(collection, gpu->peak_origin);
	gmt_highs_export(&gpu->highs, snapshot->events, collection->arena, device);

	for (struct gmt_reservoir *from = gpu->pools; from; from = from->next) {
		struct gmt_pool *pool = GMT_APPEND(collection->arena, snapshot->pools);
		if (!pool)
			return;
		from->export_index = (uint32_t)snapshot->pools.count - 1;
		*pool = (struct gmt_pool){
			.name = from->name,
			.kind = is_unseen(from) ? GMT_POOL_OPAQUE : from->kind,
			.device = gpu->export_index,
			.reserved_bytes = from->reserved_bytes,
			.live_bytes = from->used_bytes + unlisted_bytes(from),
		};
	}
}

static bool has_floor(const struct gmt_history *history)
{
	for (size_t i = 0; i < gmt_history_windows(history); i++)
		if (history->floors[i])
			return true;
	return false;
}

/* Most sites make only temporaries, and are left out. */
static void copy_account(struct gmt_collection *collection, struct gmt_account *account)
{
	struct gmt_snapshot *snapshot = &collection->snapshot;
	struct gmt_site *site = &snapshot->sites.items[snapshot->sites.count];
	struct gmt_history history;
	account->export_index = GMT_NONE;
	account->idle_bytes = 0;
	if (account->key.kind == GMT_KIND_SEGMENT)
		return;
	gmt_account_read(account, snapshot->events, site, &history);
	if (account->key.pool && account->key.pool->unlisted == account) {
		site->bytes = unlisted_bytes(account->key.pool);
		site->count = site->bytes != 0;
	}
	if (has_floor(&history))
		copy_windows(collection->arena, &history, &site->floors.items, &site->floors.count);
	if (!site->count && !site->peak_count && !site->swept_count && !site->collections &&
	    !site->floors.count && !account->always_export)
		return;

	site->device = account->key.gpu->export_index;
	site->pool = account->key.pool ? account->key.pool->export_index : GMT_NONE;
	account->export_index = (uint32_t)snapshot->sites.count;
	collection->accounts[snapshot->sites.count++] = account;
}

static void copy_accounts(struct gmt_collection *collection)
{
	size_t count = 0;
	for (const struct gmt_account *account = gmt_accounts_first(); account;
	     account = account->next)
		count++;
	collection->accounts = gmt_arena_alloc(collection->arena, count, sizeof(void *));
	collection->pool_origins = gmt_arena_alloc(
		collection->arena, collection->snapshot.pools.count, sizeof(void *));
	if (!GMT_RESERVE(collection->arena, collection->snapshot.sites, count) ||
	    collection->arena->failed)
		return;
	for (struct gmt_account *account = gmt_accounts_first(); account; account = account->next)
		copy_account(collection, account);
	gmt_reserve_blame_growth(collection);
}

static void copy_failure(struct gmt_collection *collection, const struct gmt_failure_record *record)
{
	struct gmt_failure *failure = GMT_APPEND(collection->arena, collection->snapshot.failures);
	if (!failure)
		return;
	*failure = record->facts;
	failure->device = record->gpu->export_index;
	failure->stack = export_stack(collection, record->origin);
	if (!GMT_RESERVE(collection->arena, failure->shares, GMT_MAX_SHARES) ||
	    !GMT_RESERVE(collection->arena, failure->neighbours, GMT_MAX_NEIGHBOURS))
		return;
	for (size_t i = 0; i < record->facts.shares.count; i++) {
		failure->shares.items[i] = record->shares[i];
		failure->shares.items[failure->shares.count++].site =
			record->share_accounts[i]->export_index;
	}
	failure->neighbours.count = record->facts.neighbours.count;
	memcpy(failure->neighbours.items, record->neighbours, sizeof(record->neighbours));
}

static void copy_incidents(struct gmt_collection *collection)
{
	const struct gmt_incidents *incidents = gmt_incidents();
	struct gmt_snapshot *snapshot = &collection->snapshot;
	if (!GMT_RESERVE(collection->arena, snapshot->bad_frees, incidents->bad_free_count) ||
	    !GMT_RESERVE(collection->arena, snapshot->marks, incidents->mark_count))
		return;
	for (size_t i = 0; i < incidents->bad_free_count; i++) {
		const struct gmt_bad_free_record *record = &incidents->bad_frees[i];
		struct gmt_bad_free *bad_free =
			&snapshot->bad_frees.items[snapshot->bad_frees.count++];
		*bad_free = record->facts;
		bad_free->stack = export_stack(collection, record->origin);
		bad_free->allocation_stack = export_stack(collection, record->allocation);
		bad_free->first_free_stack = export_stack(collection, record->first_free);
	}
	for (size_t i = 0; i < incidents->mark_count; i++)
		snapshot->marks.items[snapshot->marks.count++] = incidents->marks[i];
	for (size_t i = 0; i < incidents->failure_count; i++)
		if (incidents->failures[i].facts.count)
			copy_failure(collection, &incidents->failures[i]);
}

static void copy_ledger(struct gmt_collection *collection)
{
	struct gmt_snapshot *snapshot = &collection->snapshot;
	struct gmt_history times;
	snapshot->time = gmt_clock_date();
	snapshot->process.simulated = gmt_driver.simulator != NULL;
	snapshot->dropped = gmt_heap_dropped();
	snapshot->events = gmt_clock_events();
	snapshot->last_event_ms = gmt_accounts_read_times(snapshot->events, &times);
	snapshot->window_events = UINT64_C(1) << times.shift;
	copy_windows(collection->arena, &times, &snapshot->window_ms.items,
		     &snapshot->window_ms.count);
	collection->graphs_exist = gmt_graphs_exist();
	gmt_notes_export(collection->arena, snapshot);
	gmt_collections_export(collection->arena, snapshot);

	for (size_t i = 0; gmt_gpu_at(i); i++)
		if (gmt_gpu_at(i)->used)
			copy_gpu(collection, gmt_gpu_at(i));
	copy_accounts(collection);
	if (gmt_blocks_count() &&
	    GMT_RESERVE(collection->arena, collection->blocks, gmt_blocks_count())) {
		collection->blocks.count = gmt_blocks_count();
		gmt_blocks_begin_copy(collection->blocks.items);
	}
	if (!collection->arena->failed)
		copy_incidents(collection);
}

static void list_buffers(struct gmt_collection *collection, bool with_buffers)
{
	struct gmt_snapshot *snapshot = &collection->snapshot;
	uint64_t now_ms = gmt_clock_ms();
	if (with_buffers &&
	    !GMT_RESERVE(collection->arena, snapshot->buffers, collection->blocks.count))
		return;
	GMT_EACH(block, collection->blocks) {
		uint32_t index = block->account->export_index;
		if (index == GMT_NONE || block->account->key.kind == GMT_KIND_CONTEXT)
			continue;
		if (block->static_owner) {
			snapshot->sites.items[index].static_bytes += block->bytes;
			snapshot->sites.items[index].static_count++;
		}
		if (with_buffers)
			snapshot->buffers.items[snapshot->buffers.count++] =
				(struct gmt_buffer){ block->address, block->bytes,
						     gmt_excess(now_ms, block->born_ms), index };
	}
}

bool gmt_collect(struct gmt_collection *collection, struct gmt_arena *arena, bool with_buffers)
{
	static uint32_t serial;
	*collection = (struct gmt_collection){ .arena = arena, .serial = ++serial };
	struct gmt_snapshot *snapshot = &collection->snapshot;
	snapshot->process = *gmt_tracer_process();
	snapshot->sequence = serial;

	gmt_lock();
	copy_ledger(collection);
	gmt_unlock();
	if (collection->blocks.count)
		gmt_blocks_finish_copy();
	if (arena->failed)
		return false;

	gmt_reserve_explain(collection);
	list_buffers(collection, with_buffers);
	if (with_buffers)
		gmt_reserve_list_segments(collection);
	for (size_t i = 0; i < snapshot->sites.count; i++)
		snapshot->sites.items[i].stack =
			export_stack(collection, collection->accounts[i]->key.origin);
	for (size_t i = 0; i < snapshot->pools.count; i++)
		snapshot->pools.items[i].stack =
			export_stack(collection, collection->pool_origins[i]);
	return !arena->failed;
}
