#include "tracer/pools/record.h"

#include <errno.h>

#include "tracer/core/fork.h"
#include "tracer/dump/triggers.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/segments.h"
#include "tracer/lifecycle/startup.h"

static const struct gmt_adapter *_Atomic awaiting_adapter;
static struct gmt_callsite *_Atomic awaiting_callsite;
/* On each GPU, the first arena that was asked for its room. */
static struct gmt_pool_record *_Atomic arenas[GMT_MAX_GPUS];

struct gmt_pool_record *gmt_pool_of(const struct gmt_adapter *adapter, struct gmt_gpu *gpu)
{
	return gmt_gpu_pool(gpu, adapter->kind, adapter->name, NULL);
}

static struct gmt_pool_record *arena_of(const struct gmt_adapter *adapter, uint32_t ordinal)
{
	struct gmt_pool_record *pool = ordinal < GMT_MAX_GPUS ? arenas[ordinal] : NULL;
	return pool && pool->name == adapter->name ? pool : NULL;
}

/* A block is counted as handed out after it is in the journal, and the count is read before the
 * journal is entered. So the ceiling may allow for a block twice, but never misses one. */
bool gmt_pool_has_room(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes)
{
	struct gmt_pool_record *arena = arena_of(adapter, ordinal);
	uint64_t handed_bytes = arena ? arena->handed_bytes : 0;
	if (arena && bytes < gmt_excess(arena->ceiling_bytes, handed_bytes))
		return true;

	gmt_ledger_lock();
	struct gmt_pool_record *pool = gmt_pool_of(adapter, gmt_gpu_by_ordinal(ordinal));
	bool has_room = pool && pool->used_bytes + bytes <= pool->reserved_bytes;
	if (arena)
		arena->ceiling_bytes =
			handed_bytes + gmt_excess(arena->reserved_bytes, arena->used_bytes);
	else if (pool && pool->kind == GMT_POOL_ARENA && !arenas[ordinal])
		arenas[ordinal] = pool;
	gmt_unlock();
	return has_room;
}

void gmt_pool_set_limit(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes)
{
	gmt_ledger_lock();
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(ordinal);
	struct gmt_pool_record *pool = gpu && gpu->used ? gmt_pool_of(adapter, gpu) : NULL;
	if (pool)
		pool->limit_bytes = bytes;
	gmt_unlock();
}

void gmt_pool_await_contexts(const struct gmt_adapter *adapter)
{
	int saved_errno = errno;
	gmt_tracer_start();
	awaiting_callsite = adapter ? gmt_callsite_capture(NULL) : NULL;
	awaiting_adapter = adapter;
	errno = saved_errno;
}

struct gmt_callsite *gmt_pool_context_callsite(struct gmt_callsite *callsite)
{
	struct gmt_callsite *awaiting = awaiting_callsite;
	return awaiting && callsite->adapter && callsite->adapter == awaiting_adapter ? awaiting
										      : callsite;
}

void gmt_pool_read_usage(const struct gmt_adapter *adapter, const uint64_t in_use[GMT_MAX_GPUS],
			 const char *label)
{
	struct gmt_gpu *gpu;
	gmt_ledger_lock();
	for (size_t i = 0; (gpu = gmt_gpu_at(i)); i++) {
		struct gmt_pool_record *pool = gpu->used && gpu->facts.ordinal < GMT_MAX_GPUS
						       ? gmt_pool_of(adapter, gpu)
						       : NULL;
		if (!pool || !(in_use[gpu->facts.ordinal] || pool->unlisted))
			continue;
		pool->seen_inside = true;
		pool->read_bytes = in_use[gpu->facts.ordinal];
		pool->unlisted = gmt_site_get((struct gmt_site_key){
			.callsite = gmt_callsite_without_stack("(no line of yours)"),
			.gpu = gpu,
			.pool = pool,
			.kind = GMT_KIND_TENSOR });
		gmt_site_label(pool->unlisted, label, false);
	}
	gmt_unlock();
}

GMT_NOINLINE static void call_keeping_errno(void (*function)(void))
{
	int saved_errno = errno;
	function();
	errno = saved_errno;
}

static inline void add_block(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
			     uint64_t bytes, bool is_carved, const char *name)
{
	bool is_first = !gmt_tracer_is_active();
	if (is_first)
		call_keeping_errno(gmt_tracer_start);
	gmt_thread.last_ordinal = ordinal;
	bool has_batch = gmt_journal_allocated(&(struct gmt_pool_block){
		.pool = adapter->name,
		.address = address,
		.bytes = bytes,
		.callsite = gmt_callsite_capture(name),
		.ordinal = (uint16_t)gmt_min(ordinal, UINT16_MAX),
		.kind = (uint8_t)adapter->kind,
		.is_carved = is_carved,
	});
	struct gmt_pool_record *arena =
		adapter->kind == GMT_POOL_ARENA ? arena_of(adapter, ordinal) : NULL;
	if (arena)
		arena->handed_bytes += bytes;
	if (is_first)
		call_keeping_errno(gmt_tracer_activate);
	if (has_batch)
		gmt_trigger_batch();
}

GMT_HOT void gmt_pool_allocated(const struct gmt_adapter *adapter, uint32_t ordinal,
				uint64_t address, uint64_t bytes)
{
	add_block(adapter, ordinal, address, bytes, false, NULL);
}

void gmt_pool_borrowed(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
		       uint64_t bytes, const char *name)
{
	add_block(adapter, ordinal, address, bytes, false, name);
	gmt_pool_freed(adapter, address);
}

uint32_t gmt_pool_carved(const struct gmt_adapter *adapter, uint64_t address, uint64_t bytes)
{
	uint32_t ordinal = gmt_segments_recall(adapter->name, address);
	if (ordinal == GMT_NONE) {
		/* Segments do not go through the journal, so that can wait. */
		gmt_lock();
		ordinal = gmt_segments_locate(adapter->name, address);
		gmt_unlock();
	}
	if (ordinal != GMT_NONE)
		add_block(adapter, ordinal, address, bytes, true, NULL);
	return ordinal;
}

GMT_HOT void gmt_pool_freed(const struct gmt_adapter *adapter, uint64_t address)
{
	gmt_trigger_before_free();
	if (gmt_journal_freed(adapter->name, address))
		gmt_trigger_batch();
}

void gmt_pool_backward(enum gmt_backward_event event)
{
	if (gmt_journal_backward(event))
		gmt_trigger_batch();
}

void gmt_pool_launched(void)
{
	if (gmt_journal_launched())
		gmt_trigger_batch();
}

struct gmt_failure_record *gmt_pool_enter_failure(const struct gmt_adapter *adapter,
						  struct gmt_callsite *callsite,
						  struct gmt_gpu *gpu, uint64_t bytes)
{
	struct gmt_failure_record *record = gmt_incidents_failed(callsite, gpu, bytes);
	if (record) {
		record->thread = NULL;
		record->pool = adapter ? gmt_pool_of(adapter, record->gpu) : NULL;
	}
	return record;
}

void gmt_pool_failed(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes)
{
	gmt_pool_failed_to_borrow(adapter, ordinal, bytes, NULL);
}

void gmt_pool_failed_to_borrow(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes,
			       const char *name)
{
	int saved_errno = errno;
	gmt_tracer_start();
	struct gmt_callsite *callsite = gmt_callsite_capture(name);

	gmt_ledger_lock();
	struct gmt_failure_record *record =
		gmt_pool_enter_failure(adapter, callsite, gmt_gpu_by_ordinal(ordinal), bytes);
	gmt_unlock();

	gmt_tracer_activate();
	gmt_trigger_out_of_memory(record);
	errno = saved_errno;
}

GMT_AFTER_FORK(reset)
{
	for (size_t i = 0; i < GMT_MAX_GPUS; i++)
		arenas[i] = NULL;
}
