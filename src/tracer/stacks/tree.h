/* Stacks, as a tree of interned frames. Needs the lock. Nothing is ever freed. */
#pragma once

#include "tracer/unwind/frames.h"

struct gmt_node {
	struct gmt_frame_record *frame;
	struct gmt_node *caller;
	struct gmt_callsite *callsite; /* if an allocation was made with exactly this stack */

	uint32_t export_serial;
	uint32_t export_index;
};

/* NULL when there is no room, or when `frame` is NULL. */
struct gmt_node *gmt_tree_push(struct gmt_node *caller, struct gmt_frame_record *frame);

/* Merges native and language frames into one stack, on top of `caller`. False if there is no room.
 */
bool gmt_tree_merge(const struct gmt_raw_stack *raw, struct gmt_node *caller,
		    struct gmt_node **top);
