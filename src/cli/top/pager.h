/* The report of a dump, which `gpumemtrace dump` takes while the view goes on. */
#pragma once

#include <sys/types.h>

#include "cli/top/screen.h"

/* Zeroed, it is closed. */
struct gmt_pager {
	long pid;    /* of the process that is dumped */
	pid_t child; /* 0 once the text is whole */
	int fd;
	int first_line;
	size_t length;
	char text[1 << 16];
};

void gmt_pager_open(struct gmt_pager *pager, long pid, int columns);

/* Returns whether the text has just become whole. */
bool gmt_pager_update(struct gmt_pager *pager);

void gmt_pager_draw(struct gmt_pager *pager, struct gmt_screen *screen, int rows);

/* Does not call the dump off: its snapshot is still written. */
void gmt_pager_close(struct gmt_pager *pager);
