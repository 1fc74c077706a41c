#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/common/jobs.h"
#include "cli/common/launch.h"
#include "cli/common/own_run.h"
#include "cli/doctor/doctor.h"

/* Returns 0 or an errno, and leaves no folder behind that was not there. */
static int try_writing(struct gmt_arena *arena, const char *folder)
{
	bool existed = access(folder, F_OK) == 0;
	char *path = (char *)gmt_arena_printf(arena, "%s/.probe-XXXXXX", folder);
	int cause = gmt_file_make_folders(folder);
	int fd = cause ? -1 : mkstemp(path);
	if (fd < 0)
		return cause ? cause : errno;
	close(fd);
	unlink(path);
	if (!existed)
		rmdir(folder);
	return 0;
}

/* The job's report is made from its snapshots, so they have to go somewhere. */
static const char *choose_folder(struct gmt_arena *arena, const char *wanted)
{
	const char *folder = gmt_file_absolute(arena, wanted);
	const char *temporary = getenv("TMPDIR");
	int cause = try_writing(arena, folder);
	char *spare = cause ? mkdtemp((char *)gmt_arena_printf(arena, "%s/gpumemtrace-XXXXXX",
							       temporary && *temporary ? temporary
										       : "/tmp"))
			    : NULL;
	if (spare)
		gmt_log("warning: cannot write snapshots to %s: %s. They go to %s instead.", folder,
			strerror(cause), spare);
	return spare ? spare : folder;
}

static void arrange_environment(struct gmt_invocation *invocation)
{
	struct gmt_arena *arena = &invocation->arena;
	struct gmt_options *options = &invocation->options;
	char host[256] = "";
	gethostname(host, sizeof(host) - 1);
	if (!options->run)
		options->run = gmt_arena_printf(arena, "%s-%d-%" PRIx64, host, getpid(),
						(uint64_t)(gmt_clock_date() * 1e6));
	options->dir = choose_folder(arena, options->dir);

	/* Children may change folder before they load the library. */
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++) {
		const char *path =
			option->type == GMT_OPTION_PATH ? *gmt_options_text(options, option) : NULL;
		if (path)
			setenv(option->variable, gmt_file_absolute(arena, path), 1);
	}
	setenv("GPUMEMTRACE_RUN", options->run, 1);
	setenv("GPUMEMTRACE_QUIET", "1", 1);
	unsetenv("GPUMEMTRACE_CHECK");
	unsetenv("GPUMEMTRACE_JUNIT");
}

static bool has_traced_process(void *own)
{
	return gmt_own_run_is_busy(own);
}

static const char *join(struct gmt_arena *arena, char *const *words)
{
	size_t length = 0;
	for (char *const *word = words; *word; word++)
		length += strlen(*word) + 1;
	char *text = gmt_arena_alloc(arena, length + 1, 1);
	for (char *at = text; at && *words; words++)
		at = stpcpy(stpcpy(at, at == text ? "" : " "), *words);
	return text;
}

static int conclude(struct gmt_invocation *invocation, struct gmt_job *job, gmt_renderer *render)
{
	struct gmt_error error;
	bool gated = invocation->options.check || invocation->has_gate_flag;
	bool shown = !invocation->options.quiet || invocation->output;
	invocation->store_names = true;
	invocation->brief = shown && !invocation->output && render == gmt_render_text;
	if (!gmt_jobs_load(invocation, NULL, 0, job, &error) ||
	    (shown &&
	     !gmt_jobs_write(invocation, job, render, invocation->output, STDERR_FILENO, &error))) {
		gmt_refuse(&error);
		return gated || invocation->output ? GMT_STATUS_BAD_INPUT : GMT_STATUS_FINE;
	}
	int status = gated ? gmt_jobs_announce(invocation, job, STDERR_FILENO) : GMT_STATUS_FINE;
	if (shown && !gated && !job->members.count && job->gaps.count)
		gmt_log("%s", job->gaps.items[0]);
	if ((shown || gated) && !job->members.count && !job->absences.count)
		gmt_doctor_suggest_for_command(&invocation->arena, invocation->operands);
	return status;
}

static int run(struct gmt_invocation *invocation)
{
	/* A mistake in these is better found now than after a week's run. */
	struct gmt_error error;
	struct gmt_job job;
	static struct gmt_own_run own;
	const struct gmt_format *format =
		gmt_jobs_choose_format(invocation, STDERR_FILENO, false, &error);
	own.is_named = invocation->options.run;
	invocation->own_run = &own;
	if (!format || !gmt_jobs_prepare(invocation, &job, &error) ||
	    !gmt_destination_probe(&invocation->arena, invocation->output, &error) ||
	    !gmt_destination_probe(&invocation->arena, invocation->options.junit, &error) ||
	    !gmt_launch_arrange_preload(&invocation->arena, &error))
		return gmt_refuse(&error);
	arrange_environment(invocation);

	own.name = invocation->options.run;
	own.folder = invocation->options.dir;
	own.command = join(&invocation->arena, invocation->operands);
	own.start_time = gmt_clock_date();
	gmt_rolls_create(&own.rolls);
	bool is_on_trial = gmt_jobs_is_baseline(invocation, own.folder);
	gmt_own_run_record(&invocation->arena, &own, NULL, is_on_trial);

	bool started;
	int status = gmt_launch(invocation->operands, has_traced_process, &own, &started);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	int verdict = started ? conclude(invocation, &job, format->render) : GMT_STATUS_FINE;
	gmt_own_run_record(&invocation->arena, &own, &job,
			   is_on_trial && (status || verdict || job.status));
	return status ? status : verdict;
}

const struct gmt_command gmt_command_run = {
	.name = "run",
	.operands = "-- COMMAND...",
	.summary = "Trace a command and all its children, and print one report",
	.takes = GMT_TAKES_TRACING | GMT_TAKES_GATE | GMT_TAKES_FORMAT | GMT_TAKES_BUFFERS |
		 GMT_TAKES_ALL,
	.fewest_operands = 1,
	.most_operands = SIZE_MAX,
	.run = run,
};
