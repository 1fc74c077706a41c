#include "tracer/ledger/gpus.h"

#include <stdio.h>

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/core/hot.h"
#include "tracer/core/intern.h"

struct gmt_graph_counts gmt_graph_counts;

static struct gmt_gpu gpus[GMT_MAX_GPUS];
static size_t gpu_count;
static struct gmt_gpu *_Atomic by_ordinal[GMT_MAX_GPUS];

static struct gmt_gpu *by_text(const char *uuid)
{
	for (size_t i = 0; i < gpu_count; i++)
		if (strcmp(gpus[i].facts.uuid, uuid) == 0)
			return &gpus[i];
	if (gpu_count == GMT_MAX_GPUS) {
		gmt_heap_drop();
		return NULL;
	}
	gpus[gpu_count].facts = (struct gmt_device){
		.uuid = gmt_intern_text(uuid),
		.ordinal = GMT_NONE,
		.source = GMT_SOURCE_CALLS,
	};
	return &gpus[gpu_count++];
}

struct gmt_gpu *gmt_gpu_by_uuid(const uint8_t uuid[GMT_UUID_BYTES])
{
	char text[48] = "GPU";
	for (size_t i = 0; i < GMT_UUID_BYTES; i++) {
		bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
		snprintf(text + strlen(text), 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
	}
	return by_text(text);
}

void gmt_gpu_set_ordinal(struct gmt_gpu *gpu, uint32_t ordinal)
{
	if (gpu && ordinal < GMT_MAX_GPUS) {
		/* Threads that have their GPU read this without the lock. */
		if (gpu->facts.ordinal != ordinal)
			gpu->facts.ordinal = ordinal;
		by_ordinal[ordinal] = gpu;
	}
}

struct gmt_gpu *gmt_gpu_known(uint32_t ordinal)
{
	return ordinal < GMT_MAX_GPUS ? by_ordinal[ordinal] : NULL;
}

GMT_NOINLINE static struct gmt_gpu *make_up_gpu(uint32_t ordinal)
{
	if (ordinal >= GMT_MAX_GPUS) {
		gmt_heap_drop();
		return NULL;
	}
	char text[32];
	snprintf(text, sizeof(text), "unknown-%u", ordinal);
	gmt_gpu_set_ordinal(by_text(text), ordinal);
	return by_ordinal[ordinal];
}

struct gmt_gpu *gmt_gpu_by_ordinal(uint32_t ordinal)
{
	struct gmt_gpu *gpu = gmt_gpu_known(ordinal);
	return gpu ? gpu : make_up_gpu(ordinal);
}

static struct gmt_pool_record *find_pool(const struct gmt_gpu *gpu, enum gmt_pool_kind kind,
					 const char *name, const void *handle)
{
	for (struct gmt_pool_record *pool = gpu->pools; pool; pool = pool->next)
		if (pool->kind == kind &&
		    (kind == GMT_POOL_STREAM_ORDERED ? pool->handle == handle : pool->name == name))
			return pool;
	return NULL;
}

/* A program may make and destroy pools for ever. Sites point at a record, so it cannot be freed,
 * but once it is empty it can stand for the next pool. */
static struct gmt_pool_record *add_pool(struct gmt_gpu *gpu, enum gmt_pool_kind kind,
					const char *name)
{
	struct gmt_pool_record **link = &gpu->pools;
	for (; *link; link = &(*link)->next)
		if ((*link)->is_destroyed && (*link)->kind == kind && (*link)->name == name &&
		    !(*link)->reserved_bytes && !(*link)->used_bytes)
			return *link;

	*link = gmt_heap_alloc(sizeof(**link));
	if (*link)
		**link = (struct gmt_pool_record){ .gpu = gpu, .kind = kind, .name = name };
	return *link;
}

GMT_NOINLINE struct gmt_pool_record *gmt_gpu_pool(struct gmt_gpu *gpu, enum gmt_pool_kind kind,
						  const char *name, void *handle)
{
	struct gmt_pool_record *pool = gpu ? find_pool(gpu, kind, name, handle) : NULL;
	if (gpu && !pool)
		pool = add_pool(gpu, kind, name);
	if (pool) {
		pool->handle = handle;
		pool->is_destroyed = false;
	}
	return pool;
}

struct gmt_pool_record *gmt_gpu_driver_pool(struct gmt_gpu *gpu)
{
	static const char name[] = "driver";
	return gmt_gpu_pool(gpu, GMT_POOL_DRIVER, name, NULL);
}

struct gmt_gpu *gmt_gpu_at(size_t index)
{
	return index < gpu_count ? &gpus[index] : NULL;
}

GMT_AFTER_FORK(reset)
{
	gmt_graph_counts.captures = 0;
	for (size_t i = 0; i < gpu_count; i++) {
		struct gmt_device identity = {
			.uuid = gpus[i].facts.uuid,
			.name = gpus[i].facts.name,
			.ordinal = gpus[i].facts.ordinal,
			.capacity_bytes = gpus[i].facts.capacity_bytes,
			.source = GMT_SOURCE_CALLS,
		};
		gpus[i] = (struct gmt_gpu){ .facts = identity };
	}
}
