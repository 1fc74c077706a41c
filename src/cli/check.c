#include <unistd.h>

#include "cli/common/jobs.h"
#include "cli/doctor/doctor.h"

static int check(struct gmt_invocation *invocation)
{
	struct gmt_error error;
	struct gmt_job job;
	if (!gmt_jobs_open(invocation, &job, &error))
		return gmt_refuse(&error);
	int status = gmt_jobs_announce(invocation, &job, STDOUT_FILENO);
	if (!job.members.count)
		gmt_doctor_suggest_for_path(&invocation->arena, invocation->operands[0]);
	return status;
}

const struct gmt_command gmt_command_check = {
	.name = "check",
	.operands = "[PATH...]",
	.summary = "Exit with 23 if there is a leak, a bad free or an exceeded limit",
	.takes = GMT_TAKES_GATE | GMT_TAKES_SELECTION | GMT_TAKES_ALL | GMT_TAKES_BRIEF,
	.most_operands = SIZE_MAX,
	.run = check,
};
