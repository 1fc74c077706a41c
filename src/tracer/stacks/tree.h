/* Interned frames, and stacks as a tree of them. Needs the lock. Nothing is ever freed. */
#pragma once

#include "tracer/loader/modules.h"

/* Native if it has a module; otherwise text from gmt_memo_text(). */
struct gmt_tree_frame {
	struct gmt_loaded *module;
	uint64_t offset;
	const char *function;
	const char *file;
	uint32_t line;

	uint32_t export_serial;
	uint32_t export_index;
};

struct gmt_node {
	struct gmt_tree_frame *frame;
	struct gmt_node *caller;
	struct gmt_origin *origin; /* if an allocation was made with exactly this stack */

	uint32_t export_serial;
	uint32_t export_index;
};

/* These return NULL when there is no room, and gmt_tree_push() also when `frame` is NULL. */
struct gmt_tree_frame *gmt_tree_intern(const struct gmt_tree_frame *frame);
struct gmt_node *gmt_tree_push(struct gmt_node *caller, struct gmt_tree_frame *frame);

/* At most how many of the memo's entries these have taken, with their texts. Needs no lock. */
size_t gmt_tree_entries(void);
