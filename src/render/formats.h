/* What --format can name. */
#pragma once

#include "render/export/export.h"
#include "render/html/html.h"
#include "render/text/text.h"

enum gmt_medium {
	GMT_MEDIUM_TEXT,
	GMT_MEDIUM_PAGE, /* text, but of no use on a terminal */
	GMT_MEDIUM_BINARY,
};

struct gmt_format {
	const char *name;
	gmt_renderer *render;
	gmt_diff_renderer *render_diff; /* NULL if it cannot show a diff */
	enum gmt_medium medium;
};

/* The default comes first, and a zeroed row last. */
extern const struct gmt_format gmt_formats[];
