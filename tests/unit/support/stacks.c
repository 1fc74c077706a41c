#include "stacks.h"

#include "text.h"

struct gmt_snapshot *snapshot_of(const struct gmt_location *locations, size_t count)
{
	struct gmt_snapshot *snapshot = gmt_arena_alloc(&arena, 1, sizeof(*snapshot));
	snapshot->process.directory = "/home/ada/project/";
	for (uint32_t i = 0; i < count; i++) {
		struct gmt_frame *frame = GMT_APPEND(&arena, snapshot->frames);
		*GMT_APPEND(&arena, frame->locations) = locations[i];
		*GMT_APPEND(&arena, snapshot->stacks) =
			(struct gmt_stack){ .frame = i,
					    .caller = i + 1 < count ? i + 1 : GMT_NONE };
	}
	return snapshot;
}
