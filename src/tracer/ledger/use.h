/* When each live block was last named by a kernel's arguments, a copy, a memset or a graph. Needs
 * the lock unless it says otherwise.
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

/* For blocks.c: a record has got its address, or is about to go. */
void gmt_use_watch(struct gmt_block *block);
void gmt_use_forget(const struct gmt_block *block);

/* Returns the watched block that holds this address, or NULL. */
struct gmt_block *gmt_use_name(uint64_t address, uint64_t event);

/* The same for several. Returns whether any was in a block. */
bool gmt_use_name_all(const uint64_t *addresses, size_t count, uint64_t event);

/* The same, where the address has been put where kernels can find it without being given it. */
void gmt_use_hide(uint64_t address, uint64_t event);

/* Another process or device can reach this memory. That goes for the whole of each segment that it
 * touches, and for the blocks yet to be carved from those. */
void gmt_use_share(uint64_t address, uint64_t bytes);

/* What the driver has handed out lies in between. Needs no lock. */
struct gmt_use_bounds {
	_Atomic uint64_t low;
	_Atomic uint64_t high;
};
GMT_INTERNAL struct gmt_use_bounds gmt_use_bounds;
