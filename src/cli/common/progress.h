/* A line on a terminal's standard error that says what is taking so long. It shows only once work
 * has gone on for half a second, and leaves no trace. */
#pragma once

#include "base/util.h"

/* What is being done now. It is shown even while that one step holds the caller up. */
void gmt_progress_show(const char *action, const char *subject);

/* To be called before anything else is printed. */
void gmt_progress_clear(void);

/* For a caller that has the whole screen. */
void gmt_progress_forbid(void);
