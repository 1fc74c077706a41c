#include "tracer/dump/dump.h"

#include "base/clock.h"
#include "tracer/core/collections.h"
#include "tracer/core/heap.h"
#include "tracer/core/notes.h"
#include "tracer/core/stage.h"
#include "tracer/cuda/driver.h"
#include "tracer/dump/episode.h"
#include "tracer/dump/high_shares.h"
#include "tracer/dump/idle.h"
#include "tracer/dump/reserve.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/replays.h"

/* Nodes, frames and modules never change, so they are exported without the lock. Each carries its
 * index in the snapshot whose serial it bears. */
static uint32_t export_module(struct gmt_dump *dump, struct gmt_module_record *module)
{
	if (!module)
		return GMT_NONE;
	if (module->export_serial != dump->serial) {
		struct gmt_module *added = GMT_APPEND(dump->arena, dump->snapshot.modules);
		if (!added)
			return GMT_NONE;
		*added = (struct gmt_module){ module->path, module->build_id };
		module->export_serial = dump->serial;
		module->export_index = (uint32_t)dump->snapshot.modules.count - 1;
	}
	return module->export_index;
}

static uint32_t export_frame(struct gmt_dump *dump, struct gmt_frame_record *frame)
{
	if (frame->export_serial != dump->serial) {
		struct gmt_frame *added = GMT_APPEND(dump->arena, dump->snapshot.frames);
		if (!added)
			return GMT_NONE;
		*added = (struct gmt_frame){
			.module = export_module(dump, frame->module),
			.offset = frame->offset,
			.function = frame->function,
			.file = frame->file,
			.line = frame->line,
		};
		frame->export_serial = dump->serial;
		frame->export_index = (uint32_t)dump->snapshot.frames.count - 1;
	}
	return frame->export_index;
}

static uint32_t export_node(struct gmt_dump *dump, struct gmt_node *node)
{
	if (!node)
		return GMT_NONE;
	if (node->export_serial != dump->serial) {
		uint32_t caller = export_node(dump, node->caller);
		struct gmt_stack *added = GMT_APPEND(dump->arena, dump->snapshot.stacks);
		if (!added)
			return GMT_NONE;
		*added = (struct gmt_stack){ export_frame(dump, node->frame), caller };
		node->export_serial = dump->serial;
		node->export_index = (uint32_t)dump->snapshot.stacks.count - 1;
	}
	return node->export_index;
}

static uint32_t export_stack(struct gmt_dump *dump, const struct gmt_callsite *callsite)
{
	return export_node(dump, callsite ? callsite->node : NULL);
}

uint32_t gmt_dump_stack(struct gmt_dump *dump, const struct gmt_callsite *callsite)
{
	return export_stack(dump, callsite);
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

static uint64_t unlisted_bytes(const struct gmt_pool_record *pool)
{
	return pool->unlisted ? gmt_excess(gmt_min(pool->read_bytes, pool->reserved_bytes),
					   pool->used_bytes)
			      : 0;
}

/* If its allocator's reports reached us, a pool with memory would have had a block by now. */
static bool is_unseen(const struct gmt_pool_record *pool)
{
	return (pool->kind == GMT_POOL_CACHE || pool->kind == GMT_POOL_ARENA) && !pool->seen_inside;
}

static void copy_gpu(struct gmt_dump *dump, struct gmt_gpu *gpu, bool with_episode)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	struct gmt_device *device = GMT_APPEND(dump->arena, snapshot->devices);
	if (!device)
		return;
	gpu->export_index = (uint32_t)snapshot->devices.count - 1;
	*device = gpu->facts;
	device->total_bytes = gmt_gpu_total(gpu);
	device->peak_total_bytes = gmt_max(device->peak_total_bytes, device->total_bytes);
	device->peak_stack = export_stack(dump, gpu->peak_callsite);
	gmt_highs_export(&gpu->highs, snapshot->events, dump->arena, device);
	if (with_episode)
		gmt_episode_export(dump, gpu);

	for (struct gmt_pool_record *from = gpu->pools; from; from = from->next) {
		struct gmt_pool *pool = GMT_APPEND(dump->arena, snapshot->pools);
		if (!pool)
			return;
		from->export_index = (uint32_t)snapshot->pools.count - 1;
		from->unlisted_bytes = unlisted_bytes(from);
		*pool = (struct gmt_pool){
			.name = from->name,
			.kind = is_unseen(from) ? GMT_POOL_OPAQUE : from->kind,
			.device = gpu->export_index,
			.reserved_bytes = from->reserved_bytes,
			.limit_bytes = from->limit_bytes,
			.live_bytes = from->used_bytes + from->unlisted_bytes,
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
static void copy_site(struct gmt_dump *dump, struct gmt_site_record *record)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	struct gmt_site *site = &snapshot->sites.items[snapshot->sites.count];
	struct gmt_history history;
	record->export_index = GMT_NONE;
	record->free_bytes = 0;
	if (record->key.kind == GMT_KIND_SEGMENT)
		return;
	gmt_site_read(record, snapshot->events, site, &history);
	if (record->key.pool && record->key.pool->unlisted == record) {
		site->bytes = record->key.pool->unlisted_bytes;
		site->count = site->bytes != 0;
	}
	if (has_floor(&history))
		copy_windows(dump->arena, &history, &site->floors.items, &site->floors.count);
	/* Memory that is not charged is in no peak, so only its site shows that it was there. */
	bool is_uncharged =
		record->key.kind == GMT_KIND_IMPORTED || record->key.kind == GMT_KIND_MANAGED;
	/* The size of a model's first state tells what replaced it. */
	bool was_built = record->key.callsite->operation_builds && site->allocated_bytes >= GMT_MIB;
	if (!is_uncharged && !was_built && !site->count && !site->peak_count &&
	    !site->swept_count && !site->collections && !site->floors.count &&
	    !record->always_export && record->wanted_by != dump->serial)
		return;

	site->device = record->key.gpu->export_index;
	site->pool = record->key.pool ? record->key.pool->export_index : GMT_NONE;
	record->export_index = (uint32_t)snapshot->sites.count;
	dump->sites[snapshot->sites.count++] = record;
	gmt_piles_export(dump->arena, snapshot, gmt_site_frozen(record));
}

/* All else has been copied by now, since this lets the program go on. */
static void copy_sites(struct gmt_dump *dump)
{
	size_t count = gmt_sites_freeze(dump->arena);
	const struct gmt_gpu *gpu;
	for (size_t i = 0; !dump->arena->failed && (gpu = gmt_gpu_at(i)); i++)
		if (gpu->frozen)
			gmt_high_shares_export(dump, gpu,
					       &dump->snapshot.devices.items[gpu->export_index]);
	dump->sites = gmt_arena_alloc(dump->arena, count, sizeof(void *));
	dump->pool_callsites =
		gmt_arena_alloc(dump->arena, dump->snapshot.pools.count, sizeof(void *));
	if (!GMT_RESERVE(dump->arena, dump->snapshot.sites, count) || dump->arena->failed)
		return;
	for (struct gmt_site_record *site = NULL; (site = gmt_sites_next_frozen(site));)
		copy_site(dump, site);
	GMT_EACH(reference, dump->references)
		*reference->index = reference->site->export_index;
	gmt_reserve_blame_growth(dump);
}

static void copy_failure(struct gmt_dump *dump, const struct gmt_failure_record *record)
{
	struct gmt_failure *failure = GMT_APPEND(dump->arena, dump->snapshot.failures);
	if (!failure)
		return;
	*failure = record->facts;
	failure->device = record->gpu->export_index;
	failure->stack = export_stack(dump, record->callsite);
	failure->pool = record->pool ? record->pool->export_index : GMT_NONE;
	if (!GMT_RESERVE(dump->arena, failure->shares, GMT_MAX_SHARES) ||
	    !GMT_RESERVE(dump->arena, failure->sites, record->facts.sites.count + 1) ||
	    !GMT_RESERVE(dump->arena, failure->neighbours, GMT_MAX_NEIGHBOURS))
		return;
	for (size_t i = 0; i < record->facts.shares.count; i++) {
		failure->shares.items[i] = record->shares[i];
		gmt_dump_refer(dump, record->share_sites[i],
			       &failure->shares.items[failure->shares.count++].site);
	}
	for (size_t i = 0; i < record->facts.sites.count; i++) {
		failure->sites.items[i] = record->sites[i].share;
		gmt_dump_refer(dump, record->sites[i].site,
			       &failure->sites.items[failure->sites.count++].site);
	}
	failure->neighbours.count = record->facts.neighbours.count;
	memcpy(failure->neighbours.items, record->neighbours, sizeof(record->neighbours));
}

static void copy_incidents(struct gmt_dump *dump)
{
	const struct gmt_incidents *incidents = gmt_incidents();
	struct gmt_snapshot *snapshot = &dump->snapshot;
	if (!GMT_RESERVE(dump->arena, snapshot->bad_frees, incidents->bad_free_count) ||
	    !GMT_RESERVE(dump->arena, snapshot->marks, incidents->mark_count))
		return;
	for (size_t i = 0; i < incidents->bad_free_count; i++) {
		const struct gmt_bad_free_record *record = &incidents->bad_frees[i];
		struct gmt_bad_free *bad_free =
			&snapshot->bad_frees.items[snapshot->bad_frees.count++];
		*bad_free = record->facts;
		bad_free->stack = export_stack(dump, record->callsite);
		bad_free->allocation_stack = export_stack(dump, record->allocation);
		bad_free->first_free_stack = export_stack(dump, record->first_free);
	}
	for (size_t i = 0; i < incidents->mark_count; i++)
		snapshot->marks.items[snapshot->marks.count++] = incidents->marks[i];
	for (size_t i = 0; i < incidents->failure_count; i++)
		if (incidents->failures[i].facts.count)
			copy_failure(dump, &incidents->failures[i]);
}

static void copy_ledger(struct gmt_dump *dump, bool with_episodes)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	struct gmt_history times;
	snapshot->time = gmt_clock_date();
	snapshot->process.simulated = gmt_driver.simulator != NULL;
	snapshot->dropped = gmt_heap_dropped();
	snapshot->events = gmt_clock_events();
	snapshot->launches = gmt_counters.launches;
	snapshot->superseded_graphs = gmt_replays_superseded();
	gmt_replays_settle();
	snapshot->backward_passes = gmt_backward.ended;
	snapshot->in_backward = gmt_backward.is_running;
	snapshot->last_event_ms = gmt_sites_read_times(snapshot->events, &times);
	snapshot->window_events = UINT64_C(1) << times.shift;
	copy_windows(dump->arena, &times, &snapshot->window_ms.items, &snapshot->window_ms.count);
	dump->graphs_exist = gmt_graph_counts.captures > 0 || gmt_graph_counts.executables;
	gmt_notes_export(dump->arena, snapshot);
	gmt_collections_export(dump->arena, snapshot);

	for (size_t i = 0; gmt_gpu_at(i); i++)
		if (gmt_gpu_at(i)->used)
			copy_gpu(dump, gmt_gpu_at(i), with_episodes);
	if (gmt_blocks_count() && GMT_RESERVE(dump->arena, dump->blocks, gmt_blocks_count())) {
		dump->blocks.count = gmt_blocks_count();
		gmt_blocks_begin_copy(dump->blocks.items);
	}
	if (!dump->arena->failed)
		copy_incidents(dump);
	copy_sites(dump);
	gmt_sites_thaw();
}

static void list_buffers(struct gmt_dump *dump, bool with_buffers)
{
	struct gmt_snapshot *snapshot = &dump->snapshot;
	uint64_t now_ms = gmt_clock_ms();
	if (with_buffers && !GMT_RESERVE(dump->arena, snapshot->buffers, dump->blocks.count))
		return;
	GMT_EACH(block, dump->blocks) {
		uint32_t index = block->site->export_index;
		if (index == GMT_NONE || block->site->key.kind == GMT_KIND_CONTEXT)
			continue;
		if (block->static_owner) {
			snapshot->sites.items[index].static_bytes += block->bytes;
			snapshot->sites.items[index].static_count++;
		}
		if (with_buffers)
			snapshot->buffers.items[snapshot->buffers.count++] =
				(struct gmt_buffer){ block->address, block->bytes,
						     gmt_excess(now_ms, block->born_ms), index,
						     block->born_event };
	}
}

bool gmt_dump_take(struct gmt_dump *dump, struct gmt_arena *arena, bool with_buffers)
{
	static uint32_t serial;
	*dump = (struct gmt_dump){ .arena = arena, .serial = ++serial };
	struct gmt_snapshot *snapshot = &dump->snapshot;
	snapshot->process = gmt_this_process;
	snapshot->sequence = serial;

	gmt_ledger_lock();
	copy_ledger(dump, with_buffers);
	gmt_unlock();
	if (dump->blocks.count)
		gmt_blocks_finish_copy();
	if (arena->failed)
		return false;

	gmt_reserve_explain(dump);
	gmt_idle_count(snapshot, dump->blocks.items, dump->blocks.count);
	gmt_piles_count(arena, snapshot, dump->blocks.items, dump->blocks.count);
	list_buffers(dump, with_buffers);
	if (with_buffers)
		gmt_reserve_list_segments(dump);
	for (size_t i = 0; i < snapshot->sites.count; i++)
		snapshot->sites.items[i].stack = export_stack(dump, dump->sites[i]->key.callsite);
	for (size_t i = 0; i < snapshot->pools.count; i++)
		snapshot->pools.items[i].stack = export_stack(dump, dump->pool_callsites[i]);
	return !arena->failed;
}
