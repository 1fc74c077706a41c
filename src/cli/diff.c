#include <unistd.h>

#include "cli/common/jobs.h"

static bool load_side(struct gmt_invocation *invocation, enum gmt_diff_side side,
		      struct gmt_job *job, struct gmt_error *error)
{
	const char *path = invocation->operands[side];
	return gmt_jobs_prepare(invocation, job, error) &&
	       gmt_jobs_load(invocation, &path, 1, job, error) &&
	       (job->members.count || gmt_fail(error, "%s: no snapshot is there", path));
}

static void add_side(struct gmt_arena *arena, struct gmt_diff *diff, struct gmt_diff *peaks,
		     const struct gmt_job *job, enum gmt_diff_side side)
{
	GMT_EACH(member, job->members) {
		if (!member->ran_apart)
			gmt_diff_add(arena, diff, member->snapshot, side);
	}
	GMT_EACH(member, job->members) {
		if (member->ran_apart)
			gmt_diff_add_apart(arena, diff, member->snapshot, side);
	}
	GMT_EACH(member, job->members) {
		GMT_EACH(device, member->snapshot->devices) {
			if (device->peak_live_bytes == diff->peak_live_bytes[side] &&
			    !peaks->processes[side])
				gmt_diff_add(arena, peaks, member->snapshot, side);
		}
	}
}

static int compare(struct gmt_invocation *invocation)
{
	struct gmt_error error;
	struct gmt_job jobs[2];
	const struct gmt_format *format =
		gmt_jobs_choose_format(invocation, STDOUT_FILENO, true, &error);
	if (!format || !load_side(invocation, GMT_DIFF_BEFORE, &jobs[0], &error) ||
	    !load_side(invocation, GMT_DIFF_AFTER, &jobs[1], &error))
		return gmt_refuse(&error);

	/* Between two runs the source may have been edited. */
	struct gmt_diff diff = {
		.parts_workspaces = true,
		.by_line = strcmp(jobs[0].members.items[0].snapshot->process.run,
				  jobs[1].members.items[0].snapshot->process.run) == 0,
	};
	struct gmt_diff peaks = { .by_line = diff.by_line,
				  .at_peak = true,
				  .parts_workspaces = true };
	for (enum gmt_diff_side side = GMT_DIFF_BEFORE; side <= GMT_DIFF_AFTER; side++)
		add_side(&invocation->arena, &diff, &peaks, &jobs[side], side);
	gmt_diff_finish(&diff);
	gmt_diff_finish(&peaks);
	diff.peaks = &peaks;

	struct gmt_destination destination;
	if (!gmt_destination_open(&destination, invocation, invocation->output, STDOUT_FILENO,
				  &error))
		return gmt_refuse(&error);
	destination.rendering.earlier_job = &jobs[GMT_DIFF_BEFORE];
	destination.rendering.job = &jobs[GMT_DIFF_AFTER];
	format->render_diff(&destination.rendering, &diff);
	return gmt_destination_close(&destination, &error) ? GMT_STATUS_FINE : gmt_refuse(&error);
}

const struct gmt_command gmt_command_diff = {
	.name = "diff",
	.operands = "PATH PATH",
	.summary = "Show what changed from the first to the second, by site",
	.takes = GMT_TAKES_FORMAT | GMT_TAKES_ALL,
	.fewest_operands = 2,
	.most_operands = 2,
	.run = compare,
};
