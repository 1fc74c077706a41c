/* A GPU's total, split up: total = live + reserve + context + unexplained. */
#pragma once

#include "analysis/common/blame.h"

struct gmt_breakdown {
	uint64_t total_bytes;
	uint64_t live_bytes;
	uint64_t reserve_bytes; /* with opaque_bytes */
	uint64_t context_bytes;
	int64_t unexplained_bytes;

	uint64_t opaque_bytes;
	uint64_t withheld_bytes; /* reserve that ordinary allocations cannot reuse */
	uint64_t uncharged_bytes;
};

struct gmt_breakdown gmt_breakdown(const struct gmt_snapshot *snapshot, uint32_t device);

/* The sum over all of a process's GPUs. */
struct gmt_breakdown gmt_breakdown_all(const struct gmt_snapshot *snapshot);

static inline uint64_t gmt_pool_reserve(const struct gmt_pool *pool)
{
	return gmt_excess(pool->reserved_bytes, pool->live_bytes);
}

/* The part of the reserve that lies between live blocks. */
static inline uint64_t gmt_pool_fragmented(const struct gmt_pool *pool)
{
	return gmt_excess(gmt_pool_reserve(pool), pool->releasable_bytes + pool->graph_bytes +
							  pool->private_bytes +
							  pool->failed_capture_bytes);
}

/* A run with fewer launches may just not have got round to all of its live blocks, as in its first
 * forward pass. */
static inline bool gmt_run_shows_idleness(const struct gmt_snapshot *snapshot, uint64_t blocks)
{
	enum { LEAST_LAUNCHES = 100, LAUNCHES_PER_BLOCK = 10 };
	return snapshot->launches >= LEAST_LAUNCHES &&
	       snapshot->launches / LAUNCHES_PER_BLOCK >= blocks;
}

/* What `count` allocations of this site are, in words. */
const char *gmt_breakdown_describe(struct gmt_arena *arena, const struct gmt_site *site,
				   uint64_t count);

/* "GPU 0" */
const char *gmt_device_label(struct gmt_arena *arena, const struct gmt_device *device);
