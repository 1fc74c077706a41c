/* Julia and R run finalizers on their way out, which free what the exit report is to show, and may
 * free some of it twice. So memory is reported as it was before the first of them, and bad frees as
 * they are after the last. */
#pragma once

#include "tracer/dump/dump.h"

/* The next dump is the last to look at memory. False if that was asked for before. */
bool gmt_finalizers_request(void);

/* gmt_dump_take(), or the dump from before the finalizers. Only the dump's snapshot may be used. */
bool gmt_finalizers_dump(struct gmt_dump *dump, struct gmt_arena *arena, bool with_buffers);
