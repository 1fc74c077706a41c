#include <unistd.h>

#include "cli/common/folder.h"
#include "cli/common/jobs.h"
#include "cli/common/own_run.h"
#include "cli/doctor/doctor.h"

/* A run that has failed must not be the next one's baseline. */
static void record_outcome(struct gmt_invocation *invocation, const struct gmt_job *job)
{
	struct gmt_map runs = { 0 };
	GMT_LIST(struct gmt_run_record *) records = { 0 };
	GMT_EACH(member, job->members) {
		const struct gmt_snapshot *snapshot = member->snapshot;
		const struct gmt_process *process = &snapshot->process;
		struct gmt_run_record *record =
			gmt_jobs_is_in_baseline(invocation, snapshot->path)
				? gmt_map_record(&invocation->arena, &runs,
						 gmt_hash_text(0, process->run), sizeof(*record))
				: NULL;
		if (!record)
			continue;
		if (!record->run)
			GMT_PUSH(&invocation->arena, records, record);
		if (!record->run || process->start_time < record->start_time)
			record->start_time = process->start_time;
		if (snapshot->time > record->end_time)
			record->end_time = snapshot->time;
		record->run = process->run;
		record->is_rejected = job->status != GMT_STATUS_FINE;
	}
	GMT_EACH(record, records)
		gmt_folder_keep_record(&invocation->arena, invocation->options.baseline, *record,
				       false);
}

static int check(struct gmt_invocation *invocation)
{
	struct gmt_error error;
	struct gmt_job job;
	if (!gmt_jobs_open(invocation, &job, &error))
		return gmt_refuse(&error);
	int status = gmt_jobs_announce(invocation, &job, STDOUT_FILENO);
	if (job.baseline && !invocation->all_runs && !gmt_jobs_is_own_baseline(&job))
		record_outcome(invocation, &job);
	if (!job.members.count && !job.absences.count)
		gmt_doctor_suggest_for_path(&invocation->arena, invocation->operands[0]);
	return status;
}

int gmt_check_for_keeper(struct gmt_invocation *invocation, char *const arguments[4])
{
	struct gmt_error error;
	struct gmt_job job;
	struct gmt_own_run own = { .name = arguments[1],
				   .folder = arguments[2],
				   .command = arguments[3] };
	char *at;
	gmt_rolls_open_lasting(&own.rolls, strtol(arguments[0], &at, 10));
	own.start_time = (double)strtoull(at + (*at == ','), &at, 10) / 1e6;
	own.is_named = strcmp(at, ",1") == 0;
	invocation->own_run = &own;
	invocation->options.run = own.name;
	invocation->brief = true;

	bool is_loaded = gmt_jobs_prepare(invocation, &job, &error) &&
			 gmt_jobs_load(invocation, NULL, 0, &job, &error);
	int status =
		is_loaded ? gmt_jobs_announce(invocation, &job, STDOUT_FILENO) : gmt_refuse(&error);
	gmt_own_run_record(&invocation->arena, &own, &job,
			   status && gmt_jobs_is_baseline(invocation, own.folder));
	if (is_loaded && !job.members.count && !job.absences.count)
		gmt_doctor_suggest_for_path(&invocation->arena, own.folder);
	invocation->own_run = NULL;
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
