#pragma once

#include "analysis/job.h"

/* Excuses the findings that the job's baseline had too, unless they have got worse, and adds an
 * over-budget finding where the peak or the context overhead has. Lines are matched by file name,
 * function and operation, never by number or address, and without the operation where the
 * baseline's libraries are no longer here to name it. */
void gmt_baseline_apply(struct gmt_arena *arena, struct gmt_job *job);
