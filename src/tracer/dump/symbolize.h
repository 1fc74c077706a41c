#pragma once

#include "model/snapshot.h"

/* Locates the snapshot's frames with the names that loaded libraries export. That gives no
 * file:line for native code, but needs nothing outside the process. */
bool gmt_symbolize_here(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
