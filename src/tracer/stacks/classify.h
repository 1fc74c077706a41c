/* What a new stack says about its allocations. Needs the lock. */
#pragma once

#include "tracer/stacks/callsite.h"

/* Sets the origin's library and adapter, and its entry if it has none yet. */
void gmt_classify_native(struct gmt_origin *origin, const uintptr_t *pcs,
			 struct gmt_loaded *const *modules, size_t depth);

/* Sets the origin's piece of work, package and retrier from its node. */
void gmt_classify_piece(struct gmt_origin *origin);
