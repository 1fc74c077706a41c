/* The driver's stream-ordered pools. Array packages call them for each array, so the usual
 * allocation and free go through the journal, and only the rest take the lock. */
#include "tracer/core/fork.h"
#include "tracer/core/memo.h"
#include "tracer/core/table.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/triggers.h"
#include "tracer/hooks/attribution.h"
#include "tracer/hooks/handlers.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/retries.h"
#include "tracer/ledger/use.h"

/* The most that a pool may hold, by its handle. */
static struct gmt_table pool_limits;

/* The records of pools in a GPU's memory, by what source_of() gives. */
static struct gmt_memo sources;

/* The count of captures under way will not do, since an attempt to end one lowers it even if it
 * fails. */
static GMT_HOT_DATA atomic_bool has_captured;

void gmt_pool_expect_captures(void)
{
	has_captured = true;
}

static bool is_captured(const struct gmt_call *call, CUstream stream)
{
	return has_captured && gmt_driver_is_capturing(stream, call->per_thread_stream);
}

static const char *framework_of(struct gmt_call *call)
{
	const struct gmt_callsite *callsite = gmt_call_callsite(call);
	return gmt_async_owner(callsite, gmt_pooling_adapter(callsite));
}

void gmt_pool_sources_forget(void)
{
	gmt_lock();
	gmt_memo_clear(&sources);
	gmt_unlock();
}

/* The handle that decides which pool serves a call, or 0. */
static uint64_t source_of(CUmemoryPool pool, CUstream stream)
{
	CUcontext context;
	if (pool)
		return (uintptr_t)pool;
	if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
		return (uintptr_t)stream;
	return GMT_ASK(current_context, &context) ? (uintptr_t)context : 0;
}

GMT_HOT void gmt_before_async_alloc(struct gmt_call *call, uint64_t bytes, CUmemoryPool pool)
{
	call->bytes = bytes;
	call->is_stream_ordered = true;
	call->pool = pool;
	call->sources_era = sources.era;
}

/* The pool and its GPU follow from the stream, not from the current context. */
static enum gmt_kind locate(struct gmt_call *call, uint64_t address, CUmemoryPool *owner)
{
	static const CUpointer_attribute which[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
		CU_POINTER_ATTRIBUTE_IS_MANAGED,
		CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
		CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
	};
	unsigned type = 0;
	unsigned managed = 0;
	int ordinal = -1;
	CUmemoryPool pool = NULL;
	void *values[] = { &type, &managed, &ordinal, &pool };
	if (!GMT_ASK(pointer_attributes, GMT_LENGTH(which), which, values, address) || !type)
		return GMT_KIND_BUFFER;
	if (managed || type == CU_MEMORYTYPE_HOST)
		return managed ? GMT_KIND_MANAGED : GMT_KIND_PINNED;
	call->gpu = ordinal >= 0 ? gmt_driver_gpu(ordinal) : NULL;
	*owner = pool;
	return GMT_KIND_BUFFER;
}

/* A new one is named for whoever first uses it. Needs the lock. */
static struct gmt_pool_record *record_of(struct gmt_gpu *gpu, CUmemoryPool handle,
					 const char *framework)
{
	struct gmt_pool_record *pool = gmt_gpu_pool(
		gpu, GMT_POOL_STREAM_ORDERED, framework ? framework : "stream-ordered", handle);
	const uint64_t *limit_bytes = gmt_table_find(&pool_limits, (uintptr_t)handle);
	if (pool && limit_bytes)
		pool->limit_bytes = *limit_bytes;
	return pool;
}

GMT_NOINLINE static void record_allocation(struct gmt_call *call, uint64_t address, uint64_t source)
{
	CUmemoryPool owner = NULL;
	struct gmt_allocation record = {
		.key = address,
		.kind = locate(call, address, &owner),
		.block = { .address = address, .bytes = call->bytes },
	};
	bool is_located = owner && call->gpu;
	struct gmt_gpu *gpu = gmt_call_gpu(call);
	gmt_thread.last_ordinal = gpu ? gpu->facts.ordinal : 0;
	const char *framework = framework_of(call);
	if (record.kind == GMT_KIND_BUFFER) {
		gmt_ledger_lock();
		record.pool = record_of(gpu, owner ? owner : call->pool, framework);
		/* Another thread may have chosen another pool since this call began. */
		if (record.pool && is_located && call->sources_era == sources.era)
			gmt_memo_put(&sources, source,
				     (struct gmt_memo_value){ (uintptr_t)record.pool,
							      gmt_thread.last_ordinal });
		gmt_unlock();
		call->backs = record.pool;
	}
	gmt_call_record(call, record);
}

/* Other code looks for a segment without waiting for the journal. */
static bool is_for_segment(const struct gmt_callsite *callsite)
{
	const struct gmt_adapter *adapter = gmt_pooling_adapter(callsite);
	return adapter && !gmt_async_owner(callsite, adapter);
}

/* False if there is more to it than a new block in a known pool. */
static bool journal_allocation(struct gmt_call *call, uint64_t address, uint64_t source)
{
	struct gmt_memo_value known;
	/* Launches drop an address that is out of bounds, so those cannot be widened later. */
	if (gmt_thread.pending || (has_captured && gmt_graph_counts.captures > 0) ||
	    address < gmt_use_bounds.low || address + call->bytes > gmt_use_bounds.high ||
	    gmt_retries_are_awaited(call->bytes) || !gmt_memo_get(&sources, source, &known))
		return false;
	gmt_thread.last_ordinal = (uint32_t)known.second;
	struct gmt_callsite *callsite = gmt_call_callsite(call);
	struct gmt_buffer_use use = gmt_buffer_use(callsite, true);
	if (use.kind == GMT_KIND_LIBRARY || use.kind == GMT_KIND_SEGMENT)
		return false;

	struct gmt_pool_buffer buffer = {
		.pool = (struct gmt_pool_record *)known.first,
		.address = address,
		.bytes = call->bytes,
		.callsite = callsite,
		.kind = use.kind,
		.is_own = use.is_own,
		.free_unseen = call->looked_up && !gmt_thread.in_runtime,
	};
	call->is_journalled = true;
	if (gmt_is_estimating)
		call->gpu = buffer.pool->gpu;
	if (gmt_journal_buffer_allocated(&buffer))
		gmt_trigger_batch();
	return true;
}

GMT_HOT void gmt_after_async_alloc(struct gmt_call *call, uint64_t address, CUstream stream)
{
	gmt_thread.driver_calls++;
	if (!address)
		return;
	if (is_captured(call, stream)) {
		gmt_after_captured_alloc(call, address);
		return;
	}
	uint64_t source = source_of(call->pool, stream);
	if (!journal_allocation(call, address, source))
		record_allocation(call, address, source);
	if (gmt_is_estimating)
		gmt_estimate_pools(call->gpu);
}

static CUmemoryPool current_pool(const struct gmt_gpu *gpu)
{
	CUmemoryPool pool;
	CUstreamCaptureMode mode = gmt_driver_relax();
	bool is_known = GMT_ASK(device_pool, &pool, (CUdevice)gpu->facts.ordinal);
	gmt_driver_unrelax(mode);
	return is_known ? pool : NULL;
}

/* A pool takes all that it can get before it refuses a request, and keeps that as reserve. */
void gmt_after_async_refusal(struct gmt_call *call)
{
	struct gmt_gpu *gpu = gmt_attribution_gpu(call);
	CUmemoryPool pool = !gpu ? NULL : call->pool ? call->pool : current_pool(gpu);
	if (pool) {
		const char *framework = framework_of(call);
		gmt_ledger_lock();
		call->backs = record_of(gpu, pool, framework);
		gmt_unlock();
		call->gpu = gpu;
	}
	gmt_estimate_pools(call->gpu);
}

GMT_HOT void gmt_before_async_free(struct gmt_call *call, uint64_t address, CUstream stream)
{
	/* Under capture this only adds a node to the graph. */
	if (!gmt_begin_free(call, GMT_SPACE_ADDRESS, is_captured(call, stream) ? 0 : address))
		return;
	if (!is_for_segment(call->callsite) &&
	    gmt_journal_buffer_freed(address, call->callsite, &call->receipt))
		gmt_trigger_batch();
	call->is_journalled = call->receipt;
	if (!call->receipt)
		gmt_take_freed(call);
}

/* CUmemPoolProps has had maxSize there since CUDA 12.2, and zeroes before. */
void gmt_after_pool_create(CUmemoryPool handle, const void *properties)
{
	enum { MAX_SIZE_OFFSET = 24 };
	uint64_t bytes;
	memcpy(&bytes, (const char *)properties + MAX_SIZE_OFFSET, sizeof(bytes));
	gmt_ledger_lock();
	gmt_memo_clear(&sources);
	uint64_t *limit_bytes =
		bytes ? gmt_table_ensure(&pool_limits, (uintptr_t)handle, sizeof(bytes)) : NULL;
	if (limit_bytes)
		*limit_bytes = bytes;
	gmt_unlock();
}

void gmt_before_pool_destroy(CUmemoryPool handle)
{
	gmt_ledger_lock();
	gmt_memo_clear(&sources);
	uint64_t *limit_bytes = gmt_table_find(&pool_limits, (uintptr_t)handle);
	if (limit_bytes)
		gmt_table_remove(&pool_limits, limit_bytes, sizeof(*limit_bytes));
	for (size_t i = 0; handle && gmt_gpu_at(i); i++) {
		for (struct gmt_pool_record *pool = gmt_gpu_at(i)->pools; pool; pool = pool->next) {
			if (pool->handle == handle) {
				pool->is_destroyed = true;
				gmt_estimate_forget_pool(pool);
			}
		}
	}
	gmt_unlock();
}

GMT_AFTER_FORK(reset)
{
	gmt_memo_clear(&sources);
}
