/* Numba has no pool, but puts off its frees until several have queued up. */
#include <stdlib.h>

#include "base/map.h"
#include "tracer/core/adapter.h"
#include "tracer/lang/python_search.h"

enum { SECONDS = 1 };

/* The text of python/numba_queue.py. */
extern const char gmt_numba_queue_source[];

static const struct gmt_adapter adapter;

/* It empties its queue and tries again when a request fails. */
static enum gmt_frame_sign read_frame(const char *file, const char *function)
{
	if (!gmt_contains(file, "/numba/cuda/"))
		return GMT_FRAME_PLAIN;
	return gmt_same_text(function, "__init__") ? GMT_FRAME_MAKES_ONE : GMT_FRAME_RECOVERS;
}

static bool was_used(const struct gmt_snapshot *snapshot)
{
	GMT_EACH(frame, snapshot->frames) {
		if (read_frame(frame->file, frame->function))
			return true;
	}
	return false;
}

static struct gmt_pool *queue_of(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
				 const struct gmt_site *site)
{
	GMT_EACH(pool, snapshot->pools) {
		if (pool->kind == GMT_POOL_QUEUE && pool->device == site->device)
			return pool;
	}
	struct gmt_pool *pool = GMT_APPEND(arena, snapshot->pools);
	if (pool)
		*pool = (struct gmt_pool){ .name = adapter.name,
					   .kind = GMT_POOL_QUEUE,
					   .device = site->device,
					   .stack = site->stack };
	return pool;
}

static void move_queued(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
			const struct gmt_map *queued)
{
	size_t kept = 0;
	GMT_EACH(buffer, snapshot->buffers) {
		struct gmt_site *site = &snapshot->sites.items[buffer->site];
		struct gmt_pool *queue =
			site->kind == GMT_KIND_BUFFER && gmt_map_get(queued, buffer->address)
				? queue_of(arena, snapshot, site)
				: NULL;
		if (queue) {
			site->bytes -= buffer->bytes;
			site->count--;
			queue->reserved_bytes += buffer->bytes;
			queue->releasable_bytes += buffer->bytes;
		} else {
			snapshot->buffers.items[kept++] = *buffer;
		}
	}
	snapshot->buffers.count = kept;
}

/* Moves the buffers that wait in the queue from their sites to a pool's reserve. */
static void amend(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	const char *answer = was_used(snapshot) ? gmt_python_search(arena, gmt_numba_queue_source,
								    "find", "", 0, SECONDS)
						: NULL;
	struct gmt_note *note =
		gmt_same_text(answer, "unknown") ? GMT_APPEND(arena, snapshot->notes) : NULL;
	if (note)
		note->text =
			"this version of Numba is not supported, so memory that waits to be freed counts as live";

	struct gmt_map queued = { 0 };
	uint64_t address;
	for (char *rest = (char *)answer; rest && (address = strtoull(rest, &rest, 10));) {
		void **slot = gmt_map_slot(arena, &queued, address);
		if (slot)
			*slot = snapshot;
	}
	move_queued(arena, snapshot, &queued);
}

GMT_ADAPTER(adapter) = {
	.name = "numba",
	.kind = GMT_POOL_QUEUE,
	.read_frame = read_frame,
	.amend = amend,
};
