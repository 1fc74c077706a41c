/* What other commands say on standard error when nothing was traced. */
#pragma once

#include "base/arena.h"

/* Any cause that shows in the command itself, and how to find the others. */
void gmt_doctor_suggest_for_command(struct gmt_arena *arena, char *const *arguments);

/* `path` may be NULL for the default folder. */
void gmt_doctor_suggest_for_path(struct gmt_arena *arena, const char *path);
