/* What a new stack says about its allocations. */
#pragma once

#include "tracer/stacks/callsite.h"

/* Sets the call site's library and adapter, and its entry if it has none yet. Not with the lock
 * held, since it may read whole symbol tables. */
void gmt_classify_native(struct gmt_callsite *callsite, const uintptr_t *pcs,
			 struct gmt_module_record *const *modules, size_t depth);

/* Sets what the frames of a language say, from the call site's node. Needs the lock. */
void gmt_classify_frames(struct gmt_callsite *callsite);
