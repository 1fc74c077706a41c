/* From the paths that a user gives to the snapshots that count. */
#pragma once

#include "base/log.h"
#include "model/snapshot.h"

struct gmt_selection {
	const char *run;	/* of a folder's runs, this one; NULL for the latest */
	const char *other_than; /* a run that is passed over, or NULL */
	bool all_runs;
	double since; /* a file that was written before this date is no error if it is damaged */
};

/* Headers only, as gmt_snapshot_peek() reads them. */
struct gmt_inputs {
	struct gmt_snapshot *items;
	size_t count;
	bool has_folder;
	size_t earlier_count; /* processes that a folder's latest run has superseded */
};

/* The newest snapshot of each process, in the order of ranks. There may be none. */
bool gmt_inputs_select(struct gmt_arena *arena, const char *const *paths, size_t path_count,
		       struct gmt_selection selection, struct gmt_inputs *inputs,
		       struct gmt_error *error);
