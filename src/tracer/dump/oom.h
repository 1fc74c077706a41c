/* The state of a GPU at the moment when a request ran out of memory, taken while the caller waits.
 */
#pragma once

#include "tracer/dump/dump.h"

/* Whether a failure has asked for it. */
bool gmt_oom_is_waiting(void);

/* Keeps it with each of those, as this dump has it. Later dumps include it. */
void gmt_oom_record_state(const struct gmt_dump *dump);
