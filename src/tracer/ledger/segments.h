/* Which pool an address lies in, for allocators that tell of a block and not where it is from.
 * Needs the lock. */
#pragma once

#include "tracer/ledger/gpus.h"

struct gmt_segment {
	uint64_t address;
	uint64_t bytes;
	struct gmt_pool_record *pool;
	uint64_t carved_count; /* of the live blocks that start in it */
	struct gmt_block *block;
	uint64_t stream; /* the only one that can reuse it, or 0 */
	bool is_shared;	 /* with another process or device */
};

void gmt_segments_add(struct gmt_segment segment);

/* False if no segment starts there. */
bool gmt_segments_remove(uint64_t address, struct gmt_segment *removed);

/* The segment that holds this address, or NULL. Adding or removing any segment moves it. */
struct gmt_segment *gmt_segments_around(uint64_t address);

/* By rising address, and NULL past the last. */
const struct gmt_segment *gmt_segments_at(size_t index);

/* The pool of the segment that holds this address, or NULL. */
struct gmt_pool_record *gmt_segments_find(uint64_t address);

/* The ordinal of the GPU whose pool of this name has a segment there, or GMT_NONE. The second is
 * for the same question again. It needs no lock, but may have forgotten the answer. */
uint32_t gmt_segments_locate(const char *pool, uint64_t address);
uint32_t gmt_segments_recall(const char *pool, uint64_t address);

/* Counts a block in or out of the segment that holds this address, if there is one. */
void gmt_segments_count(uint64_t address, int change);
