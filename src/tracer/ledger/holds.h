/* Notes on a pool's segments what will keep them from being reused or released. Needs the lock. */
#pragma once

#include "tracer/ledger/blocks.h"

/* A capture that began at this moment has failed. */
void gmt_holds_fail_capture(uint64_t began_event);

/* Only this stream can reuse the segment that starts at this address. */
void gmt_holds_set_stream(uint64_t address, uint64_t stream);

/* A new stream may have the handle of a dead one, and then inherits its segments. */
void gmt_holds_note_stream(uint64_t stream, bool is_alive);
