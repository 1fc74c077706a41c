/* Buffers that are known by their address: allocating them, freeing them, and failing to. */
#include "tracer/core/collections.h"
#include "tracer/core/stage.h"
#include "tracer/cuda/driver.h"
#include "tracer/dump/triggers.h"
#include "tracer/hooks/attribution.h"
#include "tracer/hooks/handlers.h"
#include "tracer/lang/languages.h"
#include "tracer/ledger/frees.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/retries.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/pools/record.h"

static struct gmt_site_record *site_for(const struct gmt_allocation *record, struct gmt_gpu *gpu)
{
	struct gmt_callsite *callsite = record->callsite;
	struct gmt_buffer_use use = gmt_buffer_use(callsite, record->pool);
	struct gmt_site_key key = { .callsite = callsite, .gpu = gpu, .kind = record->kind };
	if (record->kind == GMT_KIND_BUFFER) {
		key.pool = record->pool ? record->pool : gmt_gpu_driver_pool(gpu);
		key.kind = use.kind;
		if (use.kind == GMT_KIND_SEGMENT)
			key.backs = gmt_pool_of(use.adapter, gpu);
	}
	struct gmt_site_record *site = gmt_site_get(key);
	gmt_site_label(site, callsite->library, use.is_own && !record->borrowed);
	return site;
}

void gmt_call_record(struct gmt_call *call, struct gmt_allocation record)
{
	struct gmt_gpu *gpu = gmt_call_gpu(call);
	if (!record.callsite)
		record.callsite = gmt_call_callsite(call);
	/* Pages first, so that no snapshot sees a buffer without them. */
	if (gmt_thread.pending)
		gmt_attribution_settle(call);
	record.block.from_capture = gmt_graph_counts.captures > 0;
	record.block.free_unseen = call->looked_up && !gmt_thread.in_runtime;
	gmt_thread.driver_calls++;

	gmt_ledger_lock();
	record.block.site = site_for(&record, gpu);
	gmt_blocks_add(record.space, record.key, record.block);
	gmt_retries_succeeded(record.callsite, call->bytes);
	gmt_unlock();
}

void gmt_after_alloc(struct gmt_call *call, uint64_t address, uint64_t bytes, enum gmt_kind kind)
{
	struct gmt_block block = { .address = address,
				   .bytes = bytes,
				   .context = gmt_context_current(call) };
	if (address)
		gmt_call_record(call, (struct gmt_allocation){
					      .key = address, .kind = kind, .block = block });
}

void gmt_after_register(struct gmt_call *call, uint64_t address, uint64_t bytes)
{
	gmt_call_record(call, (struct gmt_allocation){
				      .space = GMT_SPACE_REGISTERED,
				      .key = address,
				      .kind = GMT_KIND_PINNED,
				      .borrowed = true,
				      .block = { .address = address,
						 .bytes = bytes,
						 .context = gmt_context_current(call) },
			      });
}

void gmt_after_import(struct gmt_call *call, uint64_t address)
{
	/* Opening a handle again gives the same address, and has to be closed again. */
	gmt_ledger_lock();
	struct gmt_block *open = gmt_blocks_find(GMT_SPACE_ADDRESS, address);
	bool again = open && open->site->key.kind == GMT_KIND_IMPORTED;
	if (again)
		open->references++;
	gmt_unlock();
	if (again)
		return;

	size_t bytes = 0;
	if (!GMT_ASK(address_range, NULL, &bytes, address))
		bytes = 0;
	gmt_call_record(call, (struct gmt_allocation){
				      .key = address,
				      .kind = GMT_KIND_IMPORTED,
				      .borrowed = true,
				      .block = { .address = address,
						 .bytes = bytes,
						 .context = gmt_context_current(call) },
			      });
}

GMT_HOT bool gmt_begin_free(struct gmt_call *call, enum gmt_space space, uint64_t key)
{
	gmt_thread.driver_calls++;
	if (!key)
		return false;
	const struct gmt_callsite *callsite = gmt_call_callsite(call);
	bool (*before_hashed_free)(void) = gmt_languages_before_hashed_free;
	if (!before_hashed_free || !before_hashed_free())
		gmt_trigger_before_free();
	if (callsite->collects)
		gmt_language_set_collection(gmt_collections_latest_before(UINT64_MAX));
	call->freed_space = space;
	call->freed_key = key;
	call->receipt = NULL;
	return true;
}

void gmt_take_freed(struct gmt_call *call)
{
	gmt_ledger_lock();
	gmt_blocks_take(call->freed_space, call->freed_key, &call->freed);
	gmt_unlock();
}

void gmt_before_free(struct gmt_call *call, enum gmt_space space, uint64_t key)
{
	if (gmt_begin_free(call, space, key))
		gmt_take_freed(call);
}

/* After a fault on the GPU, or once the runtime has shut down, every call fails. The program did
 * ask to free the buffer then, and is not to be told that it forgot. */
static bool is_rejected(CUresult result)
{
	return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE ||
	       result == CUDA_ERROR_NOT_PERMITTED ||
	       (result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
		result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}

static void enter_answer(struct gmt_call *call, CUresult result)
{
	/* Libraries try frees that may fail, and the program can do nothing about those. */
	bool is_bad = result == CUDA_ERROR_INVALID_VALUE && !call->callsite->library &&
		      call->freed_space != GMT_SPACE_REGISTERED && !gmt_contexts_were_torn_down();
	gmt_ledger_lock();
	if (call->receipt)
		gmt_frees_withdraw(call->receipt, &call->freed);
	const struct gmt_block *known = call->freed.site ? &call->freed : NULL;
	if (known && is_rejected(result))
		gmt_blocks_restore(call->freed_space, call->freed_key, known);
	else if (known && known->references == 1)
		gmt_frees_remember(call->freed_key, known, call->callsite, false);
	if (is_bad)
		gmt_incidents_bad_free(call->freed_key, known, call->callsite);
	gmt_unlock();
	if (!is_bad && !known)
		call->freed_key = 0;
}

/* Of a language's array package. Needs the lock. */
static struct gmt_pool_record *limited_pool(const struct gmt_callsite *callsite,
					    const struct gmt_gpu *gpu)
{
	struct gmt_pool_record *pool = gpu && callsite->package ? gpu->pools : NULL;
	while (pool &&
	       !(pool->name == callsite->package && pool->limit_bytes && !pool->is_destroyed))
		pool = pool->next;
	return pool;
}

static void after_out_of_memory(struct gmt_call *call)
{
	/* An allocator that we see into empties its cache and tries again, and tells us if that
	 * fails too. Its stream-ordered backend does neither. */
	struct gmt_callsite *callsite = gmt_call_callsite(call);
	const struct gmt_adapter *adapter = gmt_pooling_adapter(callsite);
	gmt_thread.driver_calls++;
	bool is_passed_through = adapter && adapter->passes_async_through &&
				 adapter != gmt_thread.filling && call->is_stream_ordered;
	if (gmt_adapter_sees_blocks(adapter) && !is_passed_through)
		return;

	struct gmt_gpu *gpu = gmt_call_gpu(call);
	bool is_grave;
	gmt_ledger_lock();
	struct gmt_failure_record *record =
		gmt_retries_failed(callsite, gpu, call->bytes, &is_grave);
	if (record && !record->pool)
		record->pool = limited_pool(callsite, gpu);
	bool is_spilling =
		callsite->adapter && callsite->adapter->may_spill && gmt_incidents()->is_spilling;
	gmt_unlock();
	gmt_tracer_activate();
	/* Other allocators may yet recover. Their failures show in the next report unless they do.
	 */
	if ((!adapter || gmt_adapter_sees_blocks(adapter)) && !callsite->recovers && !is_spilling &&
	    !gmt_languages_collect_on_failure())
		gmt_trigger_out_of_memory(record);
	else if (is_grave)
		gmt_trigger_retried_failure(record);
}

GMT_NOINLINE static void settle(struct gmt_call *call, CUresult result)
{
	if (result == CUDA_ERROR_OUT_OF_MEMORY && call->is_stream_ordered)
		gmt_after_async_refusal(call);
	if (gmt_thread.pending)
		gmt_attribution_settle(call);
	/* The journal has taken a free with a receipt to succeed. */
	if (call->freed_key && (!call->receipt || result != CUDA_SUCCESS))
		enter_answer(call, result);
	if (call->ends_capture && result != CUDA_SUCCESS)
		gmt_after_failed_capture();
	if (call->bytes && result == CUDA_ERROR_OUT_OF_MEMORY)
		after_out_of_memory(call);
	gmt_thread.active_call = NULL;
	if (call->callsite && (result == CUDA_SUCCESS || call->freed_key))
		gmt_tracer_activate();
}

GMT_HOT void gmt_call_settle(struct gmt_call *call, CUresult result)
{
	if (!call->is_journalled || result != CUDA_SUCCESS || gmt_thread.pending ||
	    !gmt_tracer_is_active())
		settle(call, result);
}
