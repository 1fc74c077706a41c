/* Each GPU's latest allocations and frees of large live blocks, and those around its climax: the
 * peak of live memory, or a failure after that. The room is fixed, at 1 MiB. Needs the lock. */
#pragma once

#include "tracer/ledger/sites.h"

enum { GMT_RECENT_CHANGES = 16384, GMT_BIRTH_MASK = (1 << 24) - 1 };

struct gmt_change {
	struct gmt_site_record *site;
	uint64_t bytes;
	uint64_t live_bytes; /* the GPU's, after it */
	uint32_t age;	     /* of a freed block, in changes */
	bool is_free;
	bool in_backward;
};

/* Both follow the change to the site. The second takes what the first returned for that block,
 * which is within GMT_BIRTH_MASK. */
uint32_t gmt_recent_born(struct gmt_site_record *site, uint64_t bytes);
void gmt_recent_freed(struct gmt_site_record *site, uint64_t bytes, uint32_t birth);

/* Makes the present the climax. `event` is the failure's. */
void gmt_recent_failed(struct gmt_gpu *gpu, uint64_t event);

/* The changes from `first` up to `end`, of which those before `climax` led to it. */
struct gmt_changes {
	const struct gmt_change *ring;
	uint64_t first;
	uint64_t climax;
	uint64_t end;
	uint64_t failure_event; /* 0 for a peak */
};

/* Empty if there are none. Good until the lock is released. */
struct gmt_changes gmt_recent_read(struct gmt_gpu *gpu);

static inline const struct gmt_change *gmt_change_at(const struct gmt_changes *changes, uint64_t at)
{
	return &changes->ring[at % GMT_RECENT_CHANGES];
}
