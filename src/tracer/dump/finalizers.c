#include "tracer/dump/finalizers.h"

#include <stdatomic.h>

static atomic_bool is_requested;
static bool is_frozen;
static struct gmt_arena frozen_arena;
static struct gmt_snapshot frozen;

bool gmt_frozen_request(void)
{
	return !atomic_exchange(&is_requested, true);
}

static void shift(uint32_t *index, size_t by)
{
	if (*index != GMT_NONE)
		*index += (uint32_t)by;
}

static void *join(struct gmt_arena *arena, const void *first, size_t first_count,
		  const void *second, size_t second_count, size_t item_bytes)
{
	char *items = gmt_arena_alloc(arena, first_count + second_count, item_bytes);
	if (items && first_count)
		memcpy(items, first, first_count * item_bytes);
	if (items && second_count)
		memcpy(items + first_count * item_bytes, second, second_count * item_bytes);
	return items;
}

#define JOIN(arena, list, more) \
	((list).items = join(arena, (list).items, (list).count, (more).items, (more).count, \
			     sizeof(*(list).items)), \
	 (list).count += (more).count)

/* The later stacks go after the frozen ones. Frames are copied in any case, since they get names.
 */
static void thaw(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	struct gmt_snapshot now = *snapshot;
	if (!now.bad_frees.count)
		now.modules.count = now.frames.count = now.stacks.count = 0;
	GMT_EACH(frame, now.frames)
		shift(&frame->module, frozen.modules.count);
	GMT_EACH(stack, now.stacks) {
		shift(&stack->frame, frozen.frames.count);
		shift(&stack->caller, frozen.stacks.count);
	}
	GMT_EACH(bad_free, now.bad_frees) {
		shift(&bad_free->stack, frozen.stacks.count);
		shift(&bad_free->allocation_stack, frozen.stacks.count);
		shift(&bad_free->first_free_stack, frozen.stacks.count);
	}

	*snapshot = frozen;
	JOIN(arena, snapshot->modules, now.modules);
	JOIN(arena, snapshot->frames, now.frames);
	JOIN(arena, snapshot->stacks, now.stacks);
	snapshot->bad_frees = now.bad_frees;
	snapshot->notes = now.notes;
	snapshot->dropped = now.dropped;
	snapshot->sequence = now.sequence;
	snapshot->time = now.time;
}

bool gmt_frozen_collect(struct gmt_collection *collection, struct gmt_arena *arena,
			bool with_buffers)
{
	if (is_requested && !is_frozen && !frozen_arena.failed) {
		is_frozen = gmt_collect(collection, &frozen_arena, true);
		frozen = collection->snapshot;
	}
	if (!gmt_collect(collection, arena, with_buffers && !is_frozen))
		return false;
	if (is_frozen)
		thaw(arena, &collection->snapshot);
	return !arena->failed;
}

void gmt_frozen_after_fork(void)
{
	is_requested = is_frozen = false;
}
