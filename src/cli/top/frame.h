/* The table of processes, and below it the chosen one in detail. */
#pragma once

#include "cli/top/screen.h"
#include "cli/top/watch.h"

/* Uses at most `rows` of the screen. `chosen` is NULL only if there are no processes. */
void gmt_frame_draw(struct gmt_screen *screen, int rows, const struct gmt_watch *watch,
		    const struct gmt_watched *chosen);
