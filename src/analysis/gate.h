/* The gate: suppressions, limits and the baseline, and from them the exit status. */
#pragma once

#include "analysis/job.h"

/* What --fail-on can add to the gate. NULL past the last. */
const char *gmt_gate_fail_on_name(size_t index);

/* Reads the suppressions and looks up the kinds of finding that the job's options name. */
bool gmt_gate_prepare(struct gmt_arena *arena, struct gmt_job *job, struct gmt_error *error);

/* Call it once, after the last member is added. False if memory ran out. */
bool gmt_gate_judge(struct gmt_arena *arena, struct gmt_job *job);
