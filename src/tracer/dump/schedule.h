/* When checkpoints are taken. */
#pragma once

#include "base/util.h"

/* The time from the start of one checkpoint to the start of the next, given the run's age, what
 * that one cost, and GPUMEMTRACE_CHECKPOINT.
 *
 * A change is on disk within 2 s while the run is young, later within a twentieth of its age, and
 * always within `longest_ms`. Only checkpoints that would then take over a quarter of the time
 * come more rarely. */
uint64_t gmt_schedule_gap_ms(uint64_t age_ms, uint64_t cost_ms, uint64_t longest_ms);
