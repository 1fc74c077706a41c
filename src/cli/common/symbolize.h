/* Names for native frames, from the files on this machine. What is found is kept for the next
 * snapshot, so a thousand ranks cost no more than one. */
#pragma once

#include "model/snapshot.h"

enum gmt_symbolize_scope {
	GMT_SYMBOLIZE_OWN,	 /* functions and lines, in the user's own binaries only */
	GMT_SYMBOLIZE_ALL,	 /* functions in installed libraries too */
	GMT_SYMBOLIZE_ALL_LINES, /* and their lines, which can take seconds */
};

/* Gives locations to native frames that have none. A file that is gone, or was rebuilt since the
 * run, is left alone. Returns whether any frame got one. */
bool gmt_symbolize(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		   enum gmt_symbolize_scope wanted);
