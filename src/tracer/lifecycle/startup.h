/* The stages of a traced process. One that never uses CUDA stays before the first. */
#pragma once

#include "model/snapshot.h"

/* Loads what is needed to read stacks. Cheap after the first time; may change errno. */
void gmt_tracer_start(void);
bool gmt_tracer_is_started(void);

/* The process has used a GPU, and will be reported on: starts the service thread and arranges the
 * snapshot at exit. Cheap after the first time; may change errno. */
void gmt_tracer_activate(void);

/* Safe in a signal handler. */
bool gmt_tracer_is_active(void);

/* The same, but false in the child of a vfork or raw clone, which shares or copies our state. */
bool gmt_tracer_is_active_here(void);

/* From the first exit handler on. */
bool gmt_tracer_is_exiting(void);

/* Julia and R answer a failed request by collecting garbage and trying again. */
bool gmt_tracer_collects_garbage_on_failure(void);

/* In the child, with the lock held. */
void gmt_tracer_after_fork(void);

/* Valid once active. */
const struct gmt_process *gmt_tracer_process(void);
