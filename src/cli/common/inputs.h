/* From the paths that a user gives to the snapshots that count. */
#pragma once

#include "analysis/job.h"

struct gmt_selection {
	const char *run;	/* of a folder's runs, this one; NULL for the latest */
	const char *other_than; /* a run that is passed over, or NULL */
	double other_since;	/* but only its snapshots from this date on */
	bool all_runs;
	bool is_baseline;  /* rejected runs are passed over, and those that traced nothing */
	bool skips_latest; /* the latest is the one that is being judged, unless it is the only one
			    */
};

/* Headers only, as gmt_snapshot_peek() reads them. */
struct gmt_inputs {
	struct gmt_snapshot *items;
	size_t count;
	bool has_folder;
	size_t earlier_count; /* processes that a folder's latest run has superseded */
	struct gmt_absences absences;
};

/* The newest snapshot of each process, in the order of ranks. There may be none. */
bool gmt_inputs_select(struct gmt_arena *arena, const char *const *paths, size_t path_count,
		       struct gmt_selection selection, struct gmt_inputs *inputs,
		       struct gmt_error *error);

/* The last step of that: puts them in order, and drops all but the newest of each process. */
void gmt_inputs_keep_newest(struct gmt_inputs *inputs);
