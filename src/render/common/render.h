/* One function for each way to show a job that the gate has judged. */
#pragma once

#include "analysis/common/diff.h"
#include "analysis/job.h"
#include "base/out.h"

struct gmt_rendering {
	struct gmt_arena *arena;
	struct gmt_out *out;
	const struct gmt_job *job;
	const struct gmt_job *earlier_job; /* in a diff */
	bool buffers;			   /* also list every live buffer */
	bool all;			   /* every line and process, not just the largest */
	bool brief;			   /* the gate's verdict without the findings */
};

typedef void gmt_renderer(const struct gmt_rendering *rendering);

gmt_renderer gmt_render_text;
gmt_renderer gmt_render_gate;
gmt_renderer gmt_render_json;
gmt_renderer gmt_render_junit;
gmt_renderer gmt_render_html;
gmt_renderer gmt_render_pprof;
gmt_renderer gmt_render_folded;
gmt_renderer gmt_render_perfetto;
gmt_renderer gmt_render_torch;
gmt_renderer gmt_render_prometheus;

/* Workflow commands that put each finding on its line. Paths under `workspace` become relative. */
void gmt_render_github(const struct gmt_rendering *rendering, const char *workspace);

/* The rendering's job is the later side. */
typedef void gmt_diff_renderer(const struct gmt_rendering *rendering, const struct gmt_diff *diff);

gmt_diff_renderer gmt_render_diff_text;
gmt_diff_renderer gmt_render_diff_json;
gmt_diff_renderer gmt_render_diff_html;
