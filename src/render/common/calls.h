/* The stacks and texts of many snapshots as one set of tables with nothing repeated, for the
 * formats that refer to them by number. If memory runs out, the arena says so and the numbers
 * are not to be followed. */
#pragma once

#include "base/map.h"
#include "model/snapshot.h"

struct gmt_call_place {
	const struct gmt_location *location;
	const struct gmt_snapshot *snapshot; /* the first that had it */
	bool is_blamed;			     /* the user's line in some stack */
};

struct gmt_call_node {
	uint32_t place;
	uint32_t caller; /* an earlier call, or GMT_NONE */
};

/* Zeroed but for the arena, it is empty. */
struct gmt_calls {
	struct gmt_arena *arena;
	GMT_LIST(const char *) texts; /* the first is "" */
	GMT_LIST(struct gmt_call_place) places;
	GMT_LIST(struct gmt_call_node) calls;

	struct gmt_map text_indexes;
	struct gmt_map place_indexes;
	struct gmt_map call_indexes;
	/* The call for each stack of the latest snapshot, plus 1. */
	const struct gmt_snapshot *snapshot;
	uint32_t *known;
};

/* These find or add, and return the index. Text is made plain, and NULL is "". */
uint32_t gmt_calls_text(struct gmt_calls *calls, const char *text);
/* GMT_NONE for no location, and for an empty stack. */
uint32_t gmt_calls_blame(struct gmt_calls *calls, const struct gmt_snapshot *snapshot,
			 const struct gmt_location *location);
uint32_t gmt_calls_stack(struct gmt_calls *calls, const struct gmt_snapshot *snapshot,
			 uint32_t stack);
