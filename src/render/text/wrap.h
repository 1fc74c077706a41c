/* Fitting text to the screen. */
#pragma once

#include "base/arena.h"
#include "render/text/style.h"

/* The columns that there are, or SIZE_MAX in a file or a pipe. */
size_t gmt_text_width(const struct gmt_out *out);

/* A paragraph that begins with `lead` in that style. Lines after the first are indented. */
void gmt_text_wrap(struct gmt_out *out, enum gmt_style style, const char *lead, int indent,
		   const char *text);

/* Quoted for a shell, if it needs to be. */
const char *gmt_text_shell_word(struct gmt_arena *arena, const char *text);
