/* A new stack while it is put together: its native frames, and the frames that languages add. */
#pragma once

#include "tracer/stacks/tree.h"
#include "tracer/unwind/native.h"

enum { GMT_MAX_LANGUAGE_DEPTH = 200 };

struct gmt_draft {
	uintptr_t anchor;
	struct gmt_native_stack native;
	struct gmt_loaded *modules[GMT_MAX_NATIVE_DEPTH];
	bool hidden[GMT_MAX_NATIVE_DEPTH]; /* stood in for by language frames, or of no interest */

	size_t added_count;
	struct gmt_added_frame {
		struct gmt_tree_frame *frame;
		size_t position;
	} added[GMT_MAX_LANGUAGE_DEPTH];
};

/* Interns a language frame. Takes the lock. NULL if there is no room. */
struct gmt_tree_frame *gmt_draft_frame(const char *function, const char *file, uint32_t line);

/* Adds a frame just inside the native one at `position`, which is the native depth for outside
 * them all. At one position, frames are added innermost first. The outermost may not fit. */
void gmt_draft_add(struct gmt_draft *draft, size_t position, struct gmt_tree_frame *frame);

/* The whole stack, on top of `caller`. Needs the lock. False if there is no room. */
bool gmt_draft_intern(const struct gmt_draft *draft, struct gmt_node *caller,
		      struct gmt_node **top);
