/* To find that nothing in Python holds a block takes a walk over every library's objects, and
 * seconds of the GIL. This remembers such blocks for a minute, to spare a program that is dumped
 * again soon. It does nothing for any snapshot but the dump of a program that runs on, so only the
 * service thread touches its state. */
#pragma once

#include "model/snapshot.h"

void gmt_holders_vain_note(const struct gmt_snapshot *snapshot, const struct gmt_buffer *buffer);
bool gmt_holders_vain_has(const struct gmt_snapshot *snapshot, const struct gmt_buffer *buffer);
