/* One GPU's three-way split in each window of the run. */
#pragma once

#include "analysis/common/roles.h"
#include "analysis/job.h"

struct gmt_timeline {
	size_t windows;
	/* The snapshot has no highs. So the figures are sums of floors, and there is no reserve. */
	bool is_floor;
	uint64_t live_bytes[GMT_MAX_WINDOWS];
	uint64_t reserve_bytes[GMT_MAX_WINDOWS]; /* with what is unexplained */
	uint64_t context_bytes[GMT_MAX_WINDOWS];
};

void gmt_timeline_read(const struct gmt_snapshot *snapshot, uint32_t device,
		       struct gmt_timeline *timeline);

/* What live memory was at each window's high, as far as that is known: never more than the high.
 * Without the shares of highs, this is only what stayed for the whole window. */
void gmt_timeline_roles(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			uint32_t device, struct gmt_roles roles[GMT_MAX_WINDOWS]);

/* Takes what is over `most_bytes` from the roles that last least. */
void gmt_timeline_cap(struct gmt_roles *roles, uint64_t most_bytes);

/* The sum of the floors of a finding's sites, in each of the snapshot's windows. */
void gmt_timeline_of_finding(const struct gmt_snapshot *snapshot, const struct gmt_finding *finding,
			     uint64_t bytes[GMT_MAX_WINDOWS]);

/* The window in which the request first failed, or GMT_NONE if that is not known. */
uint32_t gmt_timeline_window(const struct gmt_snapshot *snapshot,
			     const struct gmt_failure *failure);
