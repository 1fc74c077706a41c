/* The gate: suppressions, limits and the baseline, and from them the exit status. */
#pragma once

#include "analysis/job.h"

/* Reads the file that the job's options name, if they name one. */
bool gmt_gate_read_suppressions(struct gmt_arena *arena, struct gmt_job *job,
				struct gmt_error *error);

/* Call it once, after the last member is added. False if memory ran out. */
bool gmt_gate_judge(struct gmt_arena *arena, struct gmt_job *job);
