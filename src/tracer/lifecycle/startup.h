/* Moves a process through the stages of core/stage.h. Each is cheap after the first time, and may
 * change errno. */
#pragma once

#include "tracer/core/stage.h"

/* Loads what is needed to read stacks. */
void gmt_tracer_start(void);

/* The process has used a GPU: starts the service thread and arranges the snapshot at exit. */
void gmt_tracer_activate(void);
