#include <unistd.h>

#include "cli/common/jobs.h"
#include "cli/doctor/doctor.h"

static int report(struct gmt_invocation *invocation)
{
	struct gmt_error error;
	struct gmt_job job;
	const char *junit = invocation->options.junit;
	gmt_renderer *render = gmt_jobs_format(invocation, &error);
	if (!render || !gmt_jobs_open(invocation, &job, &error) ||
	    !gmt_jobs_write(invocation, &job, render, invocation->output, STDOUT_FILENO, &error) ||
	    (junit &&
	     !gmt_jobs_write(invocation, &job, gmt_render_junit, junit, STDOUT_FILENO, &error)))
		return gmt_refuse(&error);
	if (job.members.count)
		return GMT_STATUS_FINE;
	if (job.absences.gaps.count)
		gmt_log("%s", job.absences.gaps.items[0]);
	else
		gmt_log("%s: no snapshot is there, so nothing was traced",
			invocation->operand_count ? invocation->operands[0] : "the default folder");
	gmt_doctor_suggest_for_path(&invocation->arena, invocation->operands[0]);
	return GMT_STATUS_INCOMPLETE;
}

const struct gmt_command gmt_command_report = {
	.name = "report",
	.operands = "[PATH...]",
	.summary = "Show the verdict and where the memory is",
	.takes = GMT_TAKES_GATE | GMT_TAKES_SELECTION | GMT_TAKES_FORMAT | GMT_TAKES_BUFFERS |
		 GMT_TAKES_ALL | GMT_TAKES_BRIEF,
	.most_operands = SIZE_MAX,
	.run = report,
};
