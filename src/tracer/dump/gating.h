/* The library's part in the gate: it answers to the rolls of model/roll.h, and under
 * GPUMEMTRACE_CHECK it gives the exit status. */
#pragma once

#include "base/status.h"
#include "model/snapshot.h"

/* For the outermost process under GPUMEMTRACE_CHECK, as it starts. */
void gmt_gating_keep_roll(void);

/* When the process first uses CUDA. */
void gmt_gating_sign(void);

/* For the service thread, with the exit snapshot, which must last as long as the process. */
void gmt_gating_hand_in(struct gmt_arena *arena, struct gmt_snapshot *snapshot, bool was_saved);

/* Prints the report as the command would, with the names that the process itself has. */
void gmt_gating_report_here(struct gmt_arena *arena, struct gmt_snapshot *snapshot);

/* For GPUMEMTRACE_CHECK, after the exit snapshot: prints and returns the gate's verdict on the
 * whole run if `is_root`. Any other process passes, unless there is no command to judge it. */
enum gmt_status gmt_gating_conclude(bool is_root);
