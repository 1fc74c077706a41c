/* When each live block was last named by a kernel's arguments, a copy, a memset or a graph. Needs
 * the lock.
 *
 * A block's used_event is the clock at the latest naming of any of its bytes, and 0 if there has
 * been none. It is exact at any age, also at the moment that the block is freed. So the kernel that
 * fills a new block counts too: it was used again only if used_event lies a pass or more after
 * born_event. A launch is counted before it names anything, and a copy does not step the clock.
 *
 * Replays of a graph are the exception. They are exact in a snapshot, but at a free the latest
 * sixteenth of that graph's life may be missing. */
#pragma once

#include "tracer/ledger/blocks.h"

/* Whether we would have seen it if anything had used the block after its used_event. If not,
 * used_event is only a lower bound. A copy of a block will do. */
bool gmt_use_is_known(const struct gmt_block *block);
