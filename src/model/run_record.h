/* What is known of a run that its snapshots do not say. It lies beside them, where there is any
 * such thing. gpumemtrace-snapshot(5) describes each field. */
#pragma once

#include "model/snapshot.h"

#define GMT_RUN_RECORD_SUFFIX ".gmt-run"

struct gmt_run_record {
	const char *run;
	const char *host;
	const char *command;
	double start_time;
	double end_time; /* 0 while it is under way */
	bool traced_nothing;
	/* It was compared with the baseline in its own folder, and has not passed. */
	bool is_rejected;

	/* Of the processes that left no snapshot. */
	uint32_t absent_count;
	bool absent_fails;
	GMT_LIST(struct gmt_note) gaps;
};
