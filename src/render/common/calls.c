#include "render/common/calls.h"

#include "render/common/plain.h"

/* The maps hold an index plus 1. */
static uint32_t index_in(void *const *slot)
{
	return slot ? (uint32_t)((size_t)*slot - 1) : GMT_NONE;
}

uint32_t gmt_calls_text(struct gmt_calls *calls, const char *text)
{
	if (!calls->texts.count)
		GMT_PUSH(calls->arena, calls->texts, "");
	if (!text || !*text)
		return 0;
	void **slot = gmt_map_slot(calls->arena, &calls->text_indexes, gmt_hash_text(0, text));
	if (slot && !*slot && GMT_PUSH(calls->arena, calls->texts, gmt_plain(calls->arena, text)))
		*slot = (void *)calls->texts.count;
	return index_in(slot);
}

static uint32_t add_place(struct gmt_calls *calls, const struct gmt_snapshot *snapshot,
			  const struct gmt_location *location)
{
	uint64_t key = gmt_hash_text(gmt_hash_text(0, location->function), location->file);
	key = gmt_hash_word(gmt_hash_text(key, location->module),
			    location->file ? location->line : location->offset);
	void **slot = gmt_map_slot(calls->arena, &calls->place_indexes, key);
	if (slot && !*slot && GMT_APPEND(calls->arena, calls->places)) {
		calls->places.items[calls->places.count - 1] =
			(struct gmt_call_place){ .location = location, .snapshot = snapshot };
		*slot = (void *)calls->places.count;
	}
	return index_in(slot);
}

uint32_t gmt_calls_blame(struct gmt_calls *calls, const struct gmt_snapshot *snapshot,
			 const struct gmt_location *location)
{
	uint32_t place = location ? add_place(calls, snapshot, location) : GMT_NONE;
	if (place != GMT_NONE)
		calls->places.items[place].is_blamed = true;
	return place;
}

static uint32_t add_call(struct gmt_calls *calls, struct gmt_call_node call)
{
	void **slot = gmt_map_slot(calls->arena, &calls->call_indexes,
				   gmt_hash_word(0, (uint64_t)call.place << 32 | call.caller));
	if (slot && !*slot && GMT_PUSH(calls->arena, calls->calls, call))
		*slot = (void *)calls->calls.count;
	return index_in(slot);
}

/* A caller comes before its callees, so one pass serves. */
static void add_stacks(struct gmt_calls *calls, const struct gmt_snapshot *snapshot)
{
	struct gmt_arena scratch = { 0 };
	uint32_t **places = gmt_arena_alloc(&scratch, snapshot->frames.count, sizeof(*places));
	calls->snapshot = snapshot;
	calls->known = gmt_arena_alloc(calls->arena, snapshot->stacks.count, sizeof(uint32_t));
	for (size_t i = 0; places && calls->known && i < snapshot->stacks.count; i++) {
		const struct gmt_stack *stack = &snapshot->stacks.items[i];
		const struct gmt_frame *frame = &snapshot->frames.items[stack->frame];
		uint32_t **own = &places[stack->frame];
		bool is_new = !*own;
		if (is_new)
			*own = gmt_arena_alloc(&scratch, frame->locations.count, sizeof(**own));
		uint32_t call =
			stack->caller == GMT_NONE ? GMT_NONE : calls->known[stack->caller] - 1;
		for (size_t at = frame->locations.count; *own && at-- > 0;) {
			if (is_new)
				(*own)[at] =
					add_place(calls, snapshot, &frame->locations.items[at]);
			call = add_call(calls, (struct gmt_call_node){ (*own)[at], call });
		}
		calls->known[i] = call + 1;
	}
	calls->arena->failed |= scratch.failed;
	gmt_arena_finish(&scratch);
}

uint32_t gmt_calls_stack(struct gmt_calls *calls, const struct gmt_snapshot *snapshot,
			 uint32_t stack)
{
	if (calls->snapshot != snapshot)
		add_stacks(calls, snapshot);
	return stack == GMT_NONE || calls->arena->failed ? GMT_NONE : calls->known[stack] - 1;
}
