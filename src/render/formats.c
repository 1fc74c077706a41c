#include "render/formats.h"

const struct gmt_format gmt_formats[] = {
	{ "text", gmt_render_text, gmt_render_diff_text, GMT_MEDIUM_TEXT },
	{ "json", gmt_render_json, gmt_render_diff_json, GMT_MEDIUM_TEXT },
	{ "html", gmt_render_html, gmt_render_diff_html, GMT_MEDIUM_PAGE },
	{ "junit", gmt_render_junit, NULL, GMT_MEDIUM_TEXT },
	{ 0 },
};
