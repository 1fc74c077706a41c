/* One frame, written line by line. Nothing is drawn past its edges, and no text acts on the
 * terminal. Widths are in columns, by the locale's character set. */
#pragma once

#include "base/out.h"
#include "render/text/style.h"

struct gmt_screen {
	struct gmt_out out;
	bool is_full; /* it covers the terminal, and is not just printed */
	bool is_styled;
	int rows;
	int columns;
	int row;
	int column;
};

void gmt_screen_begin(struct gmt_screen *screen, bool is_full, int rows, int columns);

/* Returns 0, or the errno of writing. */
int gmt_screen_finish(struct gmt_screen *screen);

int gmt_screen_width(const char *text);

/* Adds to the line. */
void gmt_screen_put(struct gmt_screen *screen, enum gmt_style style, const char *format, ...)
	GMT_PRINTF(3, 4);

/* The same, padded or cut to the width. */
void gmt_screen_cell(struct gmt_screen *screen, enum gmt_style style, int width, const char *text);

void gmt_screen_end_line(struct gmt_screen *screen);

/* Goes down to that row, if the screen is a full one. */
void gmt_screen_skip_to(struct gmt_screen *screen, int row);
