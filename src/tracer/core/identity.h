/* Who this process is, and which run and job it belongs to. */
#pragma once

#include "model/snapshot.h"

/* Reads /proc and the environment, so call it on a thread of the program's. */
void gmt_identity_describe(struct gmt_arena *arena, struct gmt_process *process);

/* True if no traced process started this one, so that its exit status is the run's. */
bool gmt_identity_is_root(void);

/* The file that this library was loaded from. */
const char *gmt_identity_library(void);
