/* The run that this command has started, or whose outermost process has started this command. Its
 * roll says which processes belong to it, so neither a file that is missing nor an old one that is
 * there can change the verdict. */
#pragma once

#include "cli/common/inputs.h"
#include "model/roll.h"

struct gmt_own_run {
	struct gmt_rolls rolls;
	const char *folder;
	const char *name;
	bool is_named; /* by the user, so that earlier runs may have the same name */
	const char *command;
	double start_time;
};

/* As gmt_inputs_select(). A snapshot that the folder lacks is put there from the roll, and if it
 * cannot be, it is returned whole and without a path. */
bool gmt_own_run_select(struct gmt_arena *arena, const struct gmt_own_run *own, bool has_baseline,
			struct gmt_inputs *inputs, struct gmt_error *error);

/* Whether a process of the run that has used CUDA is still going. */
bool gmt_own_run_is_busy(const struct gmt_own_run *own);

/* Leaves in the folder what a later `check` or baseline has to know. `job` is NULL at the start. */
void gmt_own_run_record(struct gmt_arena *arena, const struct gmt_own_run *own,
			const struct gmt_job *job, bool is_rejected);
