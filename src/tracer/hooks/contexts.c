/* Contexts, and the buffers that go when one is destroyed. */
#include <stdatomic.h>

#include "tracer/core/stage.h"
#include "tracer/core/table.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/triggers.h"
#include "tracer/hooks/attribution.h"
#include "tracer/hooks/handlers.h"
#include "tracer/hooks/parameters.h"
#include "tracer/ledger/frees.h"
#include "tracer/ledger/journal.h"
#include "tracer/pools/record.h"

/* A primary context's number is its GPU's ordinal plus one. Green contexts share it. */
static struct gmt_table numbers_by_handle;
static uint32_t last_number = GMT_MAX_GPUS;
static atomic_bool torn_down;

static uint32_t primary_number(const struct gmt_gpu *gpu)
{
	return gpu ? gpu->facts.ordinal + 1 : 0;
}

static bool primary_is_active(CUdevice device, bool if_unknown)
{
	unsigned flags;
	int active;
	return GMT_ASK(primary_state, device, &flags, &active) ? active : if_unknown;
}

uint32_t gmt_context_current(struct gmt_call *call)
{
	CUcontext context = NULL;
	const struct gmt_gpu *gpu = gmt_call_gpu(call);
	bool has_context = GMT_ASK(current_context, &context);
	gmt_ledger_lock();
	const uint32_t *known =
		has_context ? gmt_table_find(&numbers_by_handle, (uintptr_t)context) : NULL;
	uint32_t number = known ? *known : primary_number(gpu);
	gmt_unlock();
	return number;
}

void gmt_before_context(struct gmt_call *call, CUdevice device, bool primary)
{
	int count = 0;
	if (device < 0 ||
	    (GMT_ASK(device_count, &count) ? device >= count : gmt_driver.device_count != NULL))
		return;
	call->gpu = gmt_driver_gpu(device);
	call->had_context = primary && primary_is_active(device, false);
	if (!call->had_context)
		call->used_before_bytes = gmt_estimate_before_context(call->gpu);
}

void gmt_after_context(struct gmt_call *call, CUcontext context, bool primary)
{
	if (call->had_context)
		return;
	/* An earlier context may have taken its modules with it. */
	gmt_layouts_forget();
	gmt_pool_sources_forget();
	call->callsite = gmt_pool_context_callsite(gmt_call_callsite(call));
	gmt_ledger_lock();
	uint32_t number = primary ? primary_number(call->gpu) : ++last_number;
	uint32_t *slot =
		primary ? NULL
			: gmt_table_ensure(&numbers_by_handle, (uintptr_t)context, sizeof(*slot));
	if (slot)
		*slot = number;
	gmt_unlock();
	if (!gmt_thread.pending && call->gpu)
		gmt_estimate_context(call->gpu, call->callsite, context, number,
				     call->used_before_bytes);
}

struct sweep {
	uint32_t number;
	struct gmt_callsite *callsite;
};

static void sweep_block(const struct gmt_live_block *live, void *data)
{
	const struct sweep *sweep = data;
	struct gmt_site *facts = &live->block.site->facts;
	if (live->block.context != sweep->number)
		return;
	gmt_frees_remember(live->key, &live->block, sweep->callsite, true);
	for (size_t i = 0; i < live->block.references; i++)
		gmt_blocks_take(live->space, live->key, NULL);
	/* After the free, which has kept the site as it was for a snapshot that is under way. */
	if (live->block.site->tag->own) {
		facts->swept_bytes += live->block.bytes;
		facts->swept_count++;
	}
}

static void sweep(struct gmt_call *call, uint32_t number)
{
	gmt_pool_sources_forget();
	/* The report at exit is about the moment before the runtime's own teardown. */
	if (gmt_stage.is_exiting) {
		atomic_store(&torn_down, true);
		return;
	}
	gmt_trigger_before_free();
	struct sweep sweep = { number, gmt_call_callsite(call) };
	gmt_ledger_lock();
	gmt_blocks_visit(sweep_block, &sweep);
	gmt_unlock();
}

bool gmt_contexts_were_torn_down(void)
{
	return atomic_load(&torn_down);
}

void gmt_after_context_destroy(struct gmt_call *call, CUcontext context)
{
	gmt_ledger_lock();
	uint32_t *known = gmt_table_find(&numbers_by_handle, (uintptr_t)context);
	uint32_t number = known ? *known : 0;
	if (known)
		gmt_table_remove(&numbers_by_handle, known, sizeof(*known));
	gmt_unlock();
	if (number)
		sweep(call, number);
}

void gmt_after_primary_reset(struct gmt_call *call, CUdevice device)
{
	if (gmt_tracer_is_active())
		sweep(call, (uint32_t)device + 1);
}

void gmt_after_primary_release(struct gmt_call *call, CUdevice device)
{
	if (primary_is_active(device, true))
		return;
	gmt_layouts_forget();
	gmt_after_primary_reset(call, device);
}

/* A green context holds its GPU's primary one, and may have been the last to. */
void gmt_after_green_destroy(struct gmt_call *call)
{
	int count = 0;
	gmt_pool_sources_forget();
	if (GMT_ASK(device_count, &count))
		for (CUdevice device = 0; device < count; device++)
			gmt_after_primary_release(call, device);
}

void gmt_after_set_limit(CUlimit limit, size_t value)
{
	if (limit == CU_LIMIT_MALLOC_HEAP_SIZE)
		gmt_attribution_set_heap_size(value);
}
