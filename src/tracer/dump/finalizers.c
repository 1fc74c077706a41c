#include "tracer/dump/finalizers.h"

#include <stdatomic.h>

#include "tracer/core/fork.h"
#include "tracer/dump/census.h"

static atomic_bool is_requested;
static bool has_earlier;
static struct gmt_arena earlier_arena;
static struct gmt_snapshot earlier;

bool gmt_finalizers_request(void)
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

/* The later stacks go after the earlier. Frames are copied in any case, since they get names. */
static void merge(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	struct gmt_snapshot now = *snapshot;
	if (!now.bad_frees.count)
		now.modules.count = now.frames.count = now.stacks.count = 0;
	GMT_EACH(frame, now.frames)
		shift(&frame->module, earlier.modules.count);
	GMT_EACH(stack, now.stacks) {
		shift(&stack->frame, earlier.frames.count);
		shift(&stack->caller, earlier.stacks.count);
	}
	GMT_EACH(bad_free, now.bad_frees) {
		shift(&bad_free->stack, earlier.stacks.count);
		shift(&bad_free->allocation_stack, earlier.stacks.count);
		shift(&bad_free->first_free_stack, earlier.stacks.count);
	}

	*snapshot = earlier;
	JOIN(arena, snapshot->modules, now.modules);
	JOIN(arena, snapshot->frames, now.frames);
	JOIN(arena, snapshot->stacks, now.stacks);
	snapshot->bad_frees = now.bad_frees;
	snapshot->notes = now.notes;
	snapshot->dropped = now.dropped;
	snapshot->sequence = now.sequence;
	snapshot->time = now.time;
}

bool gmt_finalizers_dump(struct gmt_dump *dump, struct gmt_arena *arena, bool with_buffers)
{
	if (is_requested && !has_earlier && !earlier_arena.failed) {
		has_earlier = gmt_dump_take(dump, &earlier_arena, true);
		dump->snapshot.trigger = GMT_TRIGGER_EXIT;
		if (has_earlier)
			gmt_census_take(dump, false, (struct gmt_failing){ 0 });
		earlier = dump->snapshot;
	}
	if (!gmt_dump_take(dump, arena, with_buffers && !has_earlier))
		return false;
	if (has_earlier) {
		merge(arena, &dump->snapshot);
		dump->blocks.count = 0;
	}
	return !arena->failed;
}

GMT_AFTER_FORK(reset)
{
	is_requested = has_earlier = false;
}
