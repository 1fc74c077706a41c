/* What the tracer has to admit in the report: things that it could not see or did not know. */
#pragma once

#include "model/snapshot.h"

/* Takes the lock. A note is kept once, however often it is made. */
void gmt_note(const char *format, ...) GMT_PRINTF(1, 2);

/* The same, for a caller that holds the lock. */
void gmt_note_locked(const char *text);

/* Needs the lock. */
void gmt_notes_export(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
