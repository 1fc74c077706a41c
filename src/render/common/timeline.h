/* One GPU's three-way split in each window of the run. */
#pragma once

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

/* The sum of the floors of a finding's sites, in each of the snapshot's windows. */
void gmt_timeline_of_finding(const struct gmt_snapshot *snapshot, const struct gmt_finding *finding,
			     uint64_t bytes[GMT_MAX_WINDOWS]);

/* The window in which the request first failed, or GMT_NONE if that is not known. */
uint32_t gmt_timeline_window(const struct gmt_snapshot *snapshot,
			     const struct gmt_failure *failure);
