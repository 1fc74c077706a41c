/* The formats that other programs read. */
#pragma once

#include "render/common/render.h"

gmt_renderer gmt_render_json, gmt_render_junit, gmt_render_pprof, gmt_render_folded,
	gmt_render_perfetto, gmt_render_torch, gmt_render_prometheus;
gmt_diff_renderer gmt_render_diff_json;

/* Workflow commands that put each finding on its line. Paths under `workspace` become relative. */
void gmt_render_github(const struct gmt_rendering *rendering, const char *workspace);
