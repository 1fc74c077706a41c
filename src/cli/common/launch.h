/* Starts a program with the library preloaded, and stands in for it until it has ended. */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "base/log.h"

/* The real path of the library that belongs with this command. */
bool gmt_launch_find_library(struct gmt_arena *arena, char path[PATH_MAX], struct gmt_error *error);

/* Adds the library to this process's LD_PRELOAD, for its children. */
bool gmt_launch_arrange_preload(struct gmt_arena *arena, struct gmt_error *error);

/* Returns the program's status as a shell would give it. Signals sent to us are passed on.
 * Descendants that outlive it get a moment to end, and longer for as long as `is_busy` says so. */
int gmt_launch(char *const *arguments, bool (*is_busy)(void *data), void *data, bool *started);
