#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/common/inputs.h"
#include "cli/common/jobs.h"
#include "cli/common/launch.h"
#include "cli/doctor/doctor.h"

/* A file server's clock may be behind ours. */
#define CLOCK_SKEW_S 60.0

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

/* Whether a process of the run that has used CUDA is still going. */
static bool has_traced_process(void *data)
{
	const struct gmt_invocation *invocation = data;
	const struct gmt_options *options = &invocation->options;
	struct gmt_arena arena = { 0 };
	struct gmt_inputs inputs = { 0 };
	struct gmt_error ignored;
	char host[256] = "";
	bool found = false;
	gethostname(host, sizeof(host) - 1);
	if (gmt_inputs_select(
		    &arena, &options->dir, 1,
		    (struct gmt_selection){ .run = options->run, .since = invocation->launch_time },
		    &inputs, &ignored))
		GMT_EACH(header, inputs)
			found |= header->trigger != GMT_TRIGGER_EXIT &&
				 strcmp(header->process.host, host) == 0 &&
				 kill((pid_t)header->process.pid, 0) == 0;
	gmt_arena_finish(&arena);
	return found;
}

static int conclude(struct gmt_invocation *invocation, struct gmt_job *job, gmt_renderer *render)
{
	struct gmt_error error;
	bool gated = invocation->options.check || invocation->has_gate_flag;
	bool shown = !invocation->options.quiet || invocation->output;
	invocation->store_names = true;
	invocation->brief = shown && !invocation->output && render == gmt_render_text;
	if (!gmt_jobs_load(invocation, &invocation->options.dir, 1, job, &error) ||
	    (shown &&
	     !gmt_jobs_write(invocation, job, render, invocation->output, STDERR_FILENO, &error))) {
		gmt_refuse(&error);
		return gated || invocation->output ? GMT_STATUS_BAD_INPUT : GMT_STATUS_FINE;
	}
	int status = gated ? gmt_jobs_announce(invocation, job, STDERR_FILENO) : GMT_STATUS_FINE;
	if (shown && !gated && !job->members.count)
		gmt_log("%s", job->gaps.items[0]);
	if ((shown || gated) && !job->members.count)
		gmt_doctor_suggest_for_command(&invocation->arena, invocation->operands);
	return status;
}

static int run(struct gmt_invocation *invocation)
{
	/* A mistake in these is better found now than after a week's run. */
	struct gmt_error error;
	struct gmt_job job;
	const struct gmt_format *format =
		gmt_jobs_choose_format(invocation, STDERR_FILENO, false, &error);
	invocation->launch_time = gmt_clock_date() - CLOCK_SKEW_S;
	if (!format || !gmt_jobs_prepare(invocation, &job, &error) ||
	    !gmt_destination_probe(&invocation->arena, invocation->output, &error) ||
	    !gmt_destination_probe(&invocation->arena, invocation->options.junit, &error) ||
	    !gmt_launch_arrange_preload(&invocation->arena, &error))
		return gmt_refuse(&error);
	arrange_environment(invocation);

	bool started;
	int status = gmt_launch(invocation->operands, has_traced_process, invocation, &started);
	signal(SIGPIPE, SIG_IGN);
	int verdict = started ? conclude(invocation, &job, format->render) : GMT_STATUS_FINE;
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
