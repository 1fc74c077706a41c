/* The processes that `top` shows, kept up to date without ever waiting for one. */
#pragma once

#include "analysis/job.h"
#include "base/view.h"
#include "cli/common/running.h"
#include "cli/top/trend.h"

/* What one line of the user's holds, or one pool's reserve. */
struct gmt_top_row {
	uint64_t key;
	enum gmt_category category;
	uint32_t device;
	uint64_t bytes;
	const char *what;
	const char *where;
	const struct gmt_finding *growth; /* the verdict on the whole run, or NULL */
	double bytes_per_second;
};

struct gmt_watched {
	struct gmt_running process;
	uint64_t ended_ms;   /* 0 while it runs */
	const char *trouble; /* a word on why the picture is old, or NULL */

	/* The latest picture. `member` is NULL until there is one. */
	struct gmt_arena arena;
	const struct gmt_member *member;
	GMT_LIST(struct gmt_top_row) holdings; /* largest first */
	struct gmt_trends trends;

	struct gmt_view *view;
	size_t view_bytes;
	int view_id;
	bool is_asked;
	uint64_t due_ms;
	struct gmt_watched *next;
};

/* To start, zero it and set the first three. */
struct gmt_watch {
	long root; /* 0 for all of the user's processes */
	uint64_t interval_ms;
	const struct gmt_job *rules; /* an empty job with the suppressions */

	struct gmt_watched *first; /* by pid */
	struct gmt_arena arena;
	struct gmt_running_list found;
	uint64_t next_search_ms;
};

/* Looks for processes, asks those that are due and takes in answers. Returns whether anything is
 * now to be shown differently. */
bool gmt_watch_update(struct gmt_watch *watch);
