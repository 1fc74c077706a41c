/* What every format is given: a job that the gate has judged, and where to write. */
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
	bool brief; /* without what is printed above it: findings or a failure */
};

typedef void gmt_renderer(const struct gmt_rendering *rendering);
/* The rendering's job is the later side. */
typedef void gmt_diff_renderer(const struct gmt_rendering *rendering, const struct gmt_diff *diff);
