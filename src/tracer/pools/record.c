#include "tracer/pools/record.h"

#include <errno.h>

#include "tracer/core/thread.h"
#include "tracer/dump/triggers.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/segments.h"
#include "tracer/lifecycle/startup.h"

#define OPAQUE(pool, ...) \
	&(const struct gmt_adapter) \
	{ \
		.name = pool, .kind = GMT_POOL_OPAQUE, .passes_async_through = true, __VA_ARGS__ \
	}

/* Its pools are templates, so they are compiled into its Python modules too. */
static const char rmm[] = "rmm";

const struct gmt_adapter *const gmt_adapters[] = {
	&gmt_torch_adapter,
	&gmt_cupy_adapter,
	&gmt_jax_adapter,
	&gmt_tensorflow_adapter,
	OPAQUE("jaxlib", .module_folder = "/jaxlib/"),
	OPAQUE("onnxruntime", .module_file = "libonnxruntime"),
	OPAQUE(rmm, .module_file = "librmm"),
	OPAQUE(rmm, .module_folder = "/rmm/librmm/"),
	OPAQUE(rmm, .module_folder = "/rmm/pylibrmm/"),
	NULL,
};

static const struct gmt_adapter *_Atomic awaiting_adapter;
static struct gmt_origin *_Atomic awaiting_origin;

bool gmt_adapter_lives_in(const struct gmt_adapter *adapter, const char *module_path)
{
	const char *file = gmt_basename(module_path);
	return gmt_contains(file, ".so") &&
	       (!adapter->module_file || gmt_starts_with(file, adapter->module_file)) &&
	       (!adapter->module_folder || gmt_contains(module_path, adapter->module_folder));
}

const struct gmt_adapter *gmt_adapter_for(const char *module_path)
{
	const struct gmt_adapter *const *adapter = gmt_adapters;
	while (*adapter && !gmt_adapter_lives_in(*adapter, module_path))
		adapter++;
	return *adapter;
}

void gmt_adapters_refresh(void)
{
	for (const struct gmt_adapter *const *adapter = gmt_adapters; *adapter; adapter++)
		if ((*adapter)->refresh)
			(*adapter)->refresh();
}

struct gmt_reservoir *gmt_adapter_pool(const struct gmt_adapter *adapter, struct gmt_gpu *gpu)
{
	return gmt_gpu_pool(gpu, adapter->kind, adapter->name, NULL);
}

bool gmt_adapter_has_room(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes)
{
	gmt_lock();
	const struct gmt_reservoir *pool = gmt_adapter_pool(adapter, gmt_gpu_by_ordinal(ordinal));
	bool has_room = pool && pool->used_bytes + bytes <= pool->reserved_bytes;
	gmt_unlock();
	return has_room;
}

void gmt_adapter_await_contexts(const struct gmt_adapter *adapter)
{
	int saved_errno = errno;
	gmt_tracer_start();
	awaiting_origin = adapter ? gmt_origin_capture(NULL) : NULL;
	awaiting_adapter = adapter;
	errno = saved_errno;
}

struct gmt_origin *gmt_adapter_context_origin(struct gmt_origin *origin)
{
	struct gmt_origin *awaiting = awaiting_origin;
	return awaiting && origin->adapter && origin->adapter == awaiting_adapter ? awaiting
										  : origin;
}

void gmt_adapter_read_usage(const struct gmt_adapter *adapter, const uint64_t in_use[GMT_MAX_GPUS],
			    const char *label)
{
	struct gmt_gpu *gpu;
	gmt_lock();
	for (size_t i = 0; (gpu = gmt_gpu_at(i)); i++) {
		struct gmt_reservoir *pool = gpu->used && gpu->facts.ordinal < GMT_MAX_GPUS
						     ? gmt_adapter_pool(adapter, gpu)
						     : NULL;
		if (!pool || !(in_use[gpu->facts.ordinal] || pool->unlisted))
			continue;
		pool->seen_inside = true;
		pool->read_bytes = in_use[gpu->facts.ordinal];
		pool->unlisted = gmt_account_get((struct gmt_account_key){
			.origin = gmt_origin_without_stack("(no line of yours)"),
			.gpu = gpu,
			.pool = pool,
			.kind = GMT_KIND_TENSOR });
		if (pool->unlisted)
			pool->unlisted->facts.label = label;
	}
	gmt_unlock();
}

GMT_ASIDE static void call_keeping_errno(void (*function)(void))
{
	int saved_errno = errno;
	function();
	errno = saved_errno;
}

static inline void add_block(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
			     uint64_t bytes, bool is_carved)
{
	bool is_first = !gmt_tracer_is_active();
	if (is_first)
		call_keeping_errno(gmt_tracer_start);
	gmt_thread.last_ordinal = ordinal;
	bool has_batch = gmt_journal_allocated(&(struct gmt_pool_block){
		.pool = adapter->name,
		.address = address,
		.bytes = bytes,
		.origin = gmt_origin_capture(NULL),
		.ordinal = (uint16_t)gmt_min(ordinal, UINT16_MAX),
		.kind = (uint8_t)adapter->kind,
		.is_carved = is_carved,
	});
	if (is_first)
		call_keeping_errno(gmt_tracer_activate);
	if (has_batch)
		call_keeping_errno(gmt_trigger_batch);
}

GMT_HOT void gmt_adapter_allocated(const struct gmt_adapter *adapter, uint32_t ordinal,
				   uint64_t address, uint64_t bytes)
{
	add_block(adapter, ordinal, address, bytes, false);
}

uint32_t gmt_adapter_carved(const struct gmt_adapter *adapter, uint64_t address, uint64_t bytes)
{
	gmt_lock();
	const struct gmt_reservoir *pool = gmt_segments_find(address);
	uint32_t ordinal =
		pool && pool->name == adapter->name ? pool->gpu->facts.ordinal : GMT_NONE;
	gmt_unlock();
	if (ordinal != GMT_NONE)
		add_block(adapter, ordinal, address, bytes, true);
	return ordinal;
}

GMT_HOT void gmt_adapter_freed(const struct gmt_adapter *adapter, uint64_t address)
{
	gmt_trigger_before_free();
	if (gmt_journal_freed(adapter->name, address))
		call_keeping_errno(gmt_trigger_batch);
}

void gmt_adapter_failed(uint32_t ordinal, uint64_t bytes)
{
	int saved_errno = errno;
	gmt_tracer_start();
	struct gmt_origin *origin = gmt_origin_capture(NULL);

	gmt_lock();
	struct gmt_failure_record *record =
		gmt_incidents_failed(origin, gmt_gpu_by_ordinal(ordinal), bytes);
	if (record)
		record->thread = NULL;
	gmt_unlock();

	gmt_tracer_activate();
	gmt_trigger_out_of_memory(record);
	errno = saved_errno;
}
