#include "render/formats.h"

const struct gmt_format gmt_formats[] = {
	{ "text", gmt_render_text, gmt_render_diff_text, GMT_MEDIUM_TEXT },
	{ "json", gmt_render_json, gmt_render_diff_json, GMT_MEDIUM_TEXT },
	{ "html", gmt_render_html, gmt_render_diff_html, GMT_MEDIUM_PAGE },
	{ "pprof", gmt_render_pprof, NULL, GMT_MEDIUM_BINARY },
	{ "folded", gmt_render_folded, NULL, GMT_MEDIUM_TEXT },
	{ "perfetto", gmt_render_perfetto, NULL, GMT_MEDIUM_TEXT },
	{ "torch", gmt_render_torch, NULL, GMT_MEDIUM_BINARY },
	{ "prometheus", gmt_render_prometheus, NULL, GMT_MEDIUM_TEXT },
	{ "junit", gmt_render_junit, NULL, GMT_MEDIUM_TEXT },
	{ 0 },
};
