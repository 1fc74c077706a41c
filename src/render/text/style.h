/* Colour, and the width of the terminal. */
#pragma once

#include "base/out.h"

enum gmt_style {
	GMT_STYLE_PLAIN,
	GMT_STYLE_STRONG,
	GMT_STYLE_FAINT,
	GMT_STYLE_GOOD,
	GMT_STYLE_DOUBT,
	GMT_STYLE_BAD,
	GMT_STYLE_LIVE,
	GMT_STYLE_RESERVE,
	GMT_STYLE_CONTEXT,
};

/* Reads NO_COLOR, FORCE_COLOR, CLICOLOR_FORCE, TERM and COLUMNS. Until then there is no colour,
 * since in a traced process only the start is a safe time to read the environment. */
void gmt_style_init(void);

/* Whether what is written there is coloured. */
bool gmt_style_applies(int fd);

/* The width there, or 0 if nothing says. */
int gmt_style_columns(int fd);

/* The escape sequence that turns the style on. GMT_STYLE_PLAIN's turns any off. */
const char *gmt_style_code(enum gmt_style style);

/* Part of a line, made safe as by gmt_out_line(). */
void gmt_style_write(struct gmt_out *out, enum gmt_style style, const char *format, ...)
	GMT_PRINTF(3, 4);
