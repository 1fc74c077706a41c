/* Reads a snapshot that is spelt as the writer spells it or nearly so, in one pass and with no tree
 * between. */
#pragma once

#include "model/snapshot.h"

/* `text` has a NUL after its `length` bytes. False for any other spelling, and for a value of the
 * wrong type or out of range, with no reason given: the general reader takes those. What this
 * accepts, that one would too, with the same result. */
bool gmt_snapshot_scan(struct gmt_arena *arena, const char *text, size_t length,
		       struct gmt_snapshot *snapshot);
