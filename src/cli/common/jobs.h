/* Loading a job and showing it: what the subcommands have in common. */
#pragma once

#include "cli/common/commands.h"
#include "render/formats.h"

/* Starts a job with the invocation's options, suppressions and baseline. */
bool gmt_jobs_prepare(struct gmt_invocation *invocation, struct gmt_job *job,
		      struct gmt_error *error);

/* Adds the snapshots that count under these paths, named and judged, and applies the gate. */
bool gmt_jobs_load(struct gmt_invocation *invocation, const char *const *paths, size_t count,
		   struct gmt_job *job, struct gmt_error *error);

/* Both of those for the operands, or the default folder if there are none. */
bool gmt_jobs_open(struct gmt_invocation *invocation, struct gmt_job *job, struct gmt_error *error);

/* Whether the path is the baseline's, or that of a file in the baseline's folder. */
bool gmt_jobs_is_baseline(const struct gmt_invocation *invocation, const char *path);
bool gmt_jobs_is_in_baseline(struct gmt_invocation *invocation, const char *path);

bool gmt_jobs_is_own_baseline(const struct gmt_job *job);

/* The names that --format takes. NULL past the last. */
const char *gmt_jobs_format_name(size_t index, bool for_diff);

/* The format for a report that goes to --output or else to `fd`, or NULL. It completes the
 * invocation: a name that ends in .html asks for a page, and a page goes to a file rather than to a
 * terminal. */
const struct gmt_format *gmt_jobs_choose_format(struct gmt_invocation *invocation, int fd,
						bool for_diff, struct gmt_error *error);

/* The same for a job's report on standard output. */
gmt_renderer *gmt_jobs_format(struct gmt_invocation *invocation, struct gmt_error *error);

/* Where something is being written: a file if there is a path, and otherwise `fd`. */
struct gmt_destination {
	const char *path;
	struct gmt_out out;
	struct gmt_rendering rendering;
};

/* Whether the file could be written later. NULL is fine. */
bool gmt_destination_probe(struct gmt_arena *arena, const char *path, struct gmt_error *error);

bool gmt_destination_open(struct gmt_destination *destination, struct gmt_invocation *invocation,
			  const char *path, int fd, struct gmt_error *error);
bool gmt_destination_close(struct gmt_destination *destination, struct gmt_error *error);

bool gmt_jobs_write(struct gmt_invocation *invocation, const struct gmt_job *job,
		    gmt_renderer *render, const char *path, int fd, struct gmt_error *error);

/* The gate's verdict on `fd`, with JUnit and GitHub's annotations if wanted. Returns the status. */
int gmt_jobs_announce(struct gmt_invocation *invocation, const struct gmt_job *job, int fd);
