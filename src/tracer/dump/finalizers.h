/* Julia and R run finalizers on their way out, which free what the exit report is to show, and may
 * free some of it twice. So memory is reported as it was before the first of them, and bad frees as
 * they are after the last. */
#pragma once

#include "tracer/dump/dump.h"

/* The next collection is the last to look at memory. False if that was asked for before. */
bool gmt_frozen_request(void);

/* gmt_collect(), or what was frozen. Only the collection's snapshot may be used. */
bool gmt_frozen_collect(struct gmt_collection *collection, struct gmt_arena *arena,
			bool with_buffers);

void gmt_frozen_after_fork(void);
