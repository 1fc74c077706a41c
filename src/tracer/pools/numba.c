#include "tracer/pools/numba.h"

#include <stdlib.h>

#include "base/map.h"
#include "tracer/lang/python_search.h"

enum { SECONDS = 1 };

/* The text of python/numba_queue.py. */
extern const char gmt_numba_queue_source[];

static bool was_used(const struct gmt_snapshot *snapshot)
{
	GMT_EACH(frame, snapshot->frames) {
		if (gmt_numba_is_in(frame->file))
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
		*pool = (struct gmt_pool){ .name = "numba",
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

void gmt_numba_mark_queued(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	const char *answer =
		was_used(snapshot)
			? gmt_interpreter_find(arena, gmt_numba_queue_source, "", 0, SECONDS)
			: NULL;
	struct gmt_note *note =
		gmt_same_text(answer, "unknown") ? GMT_APPEND(arena, snapshot->notes) : NULL;
	if (note)
		note->text =
			"this version of Numba is not one whose queue of frees can be read, so what waits there counts as live";

	struct gmt_map queued = { 0 };
	uint64_t address;
	for (char *rest = (char *)answer; rest && (address = strtoull(rest, &rest, 10));) {
		void **slot = gmt_map_slot(arena, &queued, address);
		if (slot)
			*slot = snapshot;
	}
	move_queued(arena, snapshot, &queued);
}
