#include "tracer/dump/publish.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/gate.h"
#include "base/file.h"
#include "model/writer.h"
#include "render/text/text.h"
#include "tracer/core/adapter.h"
#include "tracer/core/fork.h"
#include "tracer/core/identity.h"
#include "tracer/core/settings.h"
#include "tracer/core/stage.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/command.h"
#include "tracer/dump/finalizers.h"
#include "tracer/dump/holders.h"
#include "tracer/dump/metrics.h"
#include "tracer/dump/oom.h"
#include "tracer/dump/symbolize.h"
#include "tracer/dump/writer.h"
#include "tracer/lang/python.h"

static struct {
	bool has_warned;
	bool has_warned_of_metrics;
	/* The exit snapshot is kept for the gate. */
	struct gmt_arena exit_arena;
	struct gmt_snapshot exit_snapshot;
	_Atomic bool has_exit_snapshot;
	bool exit_was_saved;
} state;

static bool name_file(char *path, size_t room, const struct gmt_snapshot *snapshot,
		      enum gmt_trigger trigger)
{
	const struct gmt_process *process = &snapshot->process;
	char host[64];
	char number[16] = "";
	snprintf(host, sizeof(host), "%s", process->host);
	for (char *slash; (slash = strchr(host, '/'));)
		*slash = '_';
	/* Each checkpoint replaces the one before. */
	if (trigger != GMT_TRIGGER_CHECKPOINT)
		snprintf(number, sizeof(number), "%" PRIu32 "-", snapshot->sequence);
	return (size_t)snprintf(path, room,
				"%s/%s-%" PRIu32 "-%" PRIx64 "-%s%s" GMT_SNAPSHOT_SUFFIX,
				gmt_settings()->options.dir, host, process->pid,
				(uint64_t)(process->start_time * 1e6), number,
				gmt_trigger_names[trigger]) < room;
}

struct saving {
	struct gmt_dump_request *request;
	const struct gmt_snapshot *snapshot;
	int metrics_error;
};

static void write_files(void *data)
{
	struct saving *saving = data;
	struct gmt_dump_request *request = saving->request;
	const struct gmt_snapshot *snapshot = saving->snapshot;
	char checkpoint[PATH_MAX];
	request->error = name_file(request->path, sizeof(request->path), snapshot, request->trigger)
				 ? gmt_file_make_folders(gmt_settings()->options.dir)
				 : ENAMETOOLONG;
	if (!request->error)
		request->error = gmt_snapshot_save(snapshot, request->path);
	if (!request->error && request->trigger == GMT_TRIGGER_EXIT &&
	    name_file(checkpoint, sizeof(checkpoint), snapshot, GMT_TRIGGER_CHECKPOINT))
		unlink(checkpoint);
	saving->metrics_error = gmt_metrics_publish(snapshot);
}

static void save(struct gmt_dump_request *request, const struct gmt_snapshot *snapshot)
{
	struct saving saving = { .request = request, .snapshot = snapshot };
	gmt_writer_run(write_files, &saving);
	if (saving.metrics_error && !state.has_warned_of_metrics) {
		state.has_warned_of_metrics = true;
		gmt_log("warning: cannot write Prometheus metrics to %s: %s",
			gmt_settings()->options.prometheus, gmt_file_reason(saving.metrics_error));
	}
	if (request->error && !state.has_warned) {
		state.has_warned = true;
		gmt_log("warning: cannot write snapshots to %s: %s. Reports are still printed.",
			gmt_settings()->options.dir, gmt_file_reason(request->error));
	}
}

static void search_holders(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	struct gmt_verdict verdict;
	uint32_t seconds = gmt_settings()->options.holders_s;
	if (seconds && gmt_python_is_running())
		gmt_adapters_amend(arena, snapshot);
	if (seconds && gmt_python_is_running() && gmt_snapshot_locate(arena, snapshot) &&
	    gmt_findings_judge(arena, snapshot, &verdict))
		gmt_holders_find(arena, snapshot, &verdict, seconds);
	gmt_snapshot_unlocate(snapshot);
}

/* What the command would do, with the names that the process itself has. */
static enum gmt_status render_here(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
				   gmt_renderer *render)
{
	struct gmt_job job = { .options = gmt_settings()->options };
	struct gmt_error error;
	struct gmt_out out;
	if (!gmt_gate_read_suppressions(arena, &job, &error)) {
		gmt_log("%s", error.text);
		if (render == gmt_render_gate)
			return GMT_STATUS_BAD_INPUT;
	}
	if (!gmt_symbolize_here(arena, snapshot) || !gmt_job_add(arena, &job, snapshot) ||
	    !gmt_gate_judge(arena, &job)) {
		gmt_log("no memory was left to make the report");
		return GMT_STATUS_INCOMPLETE;
	}
	if (gmt_log_has_stderr()) {
		gmt_out_init(&out, STDERR_FILENO);
		render(&(struct gmt_rendering){
			.arena = arena, .out = &out, .job = &job, .brief = true });
		gmt_out_flush(&out);
	}
	return job.status;
}

static void print_report(const struct gmt_dump_request *request, struct gmt_arena *arena,
			 struct gmt_snapshot *snapshot)
{
	bool is_quiet = request->trigger == GMT_TRIGGER_CHECKPOINT ||
			request->trigger == GMT_TRIGGER_REQUEST ||
			(request->trigger == GMT_TRIGGER_EXIT && gmt_settings()->options.quiet &&
			 !request->error);
	const char *const arguments[] = { "report", "--store-names", "--", request->path, NULL };
	if (is_quiet || !gmt_log_has_stderr())
		return;
	snapshot->path = request->error ? NULL : gmt_arena_copy(arena, request->path);
	if (request->error || gmt_command_execute(arguments, false) != 0)
		render_here(arena, snapshot, gmt_render_text);
}

static bool collect(struct gmt_dump *dump, struct gmt_arena *arena, enum gmt_trigger trigger)
{
	if (!gmt_stage.is_exiting)
		gmt_estimate_refresh();
	gmt_adapters_refresh();
	if (gmt_oom_is_waiting() && gmt_dump_take(dump, arena, false))
		gmt_oom_record_state(dump);
	return gmt_finalizers_dump(dump, arena, trigger != GMT_TRIGGER_CHECKPOINT);
}

void gmt_publish(struct gmt_dump_request *request)
{
	struct gmt_arena arena = { 0 };
	struct gmt_dump dump;
	struct gmt_snapshot *snapshot = &dump.snapshot;
	if (!collect(&dump, &arena, request->trigger)) {
		request->error = ENOMEM;
		if (request->trigger != GMT_TRIGGER_CHECKPOINT)
			gmt_log("no memory was left to take a snapshot");
		gmt_arena_finish(&arena);
		return;
	}
	snapshot->trigger = request->trigger;
	snapshot->ending = request->ending;
	if (request->search_python)
		search_holders(&arena, snapshot);
	/* A language's runtime may ask for a checkpoint, to have the ledger read at that moment. */
	if (request->trigger != GMT_TRIGGER_CHECKPOINT || gmt_settings()->options.checkpoint_s)
		save(request, snapshot);
	else
		request->error = 0;
	print_report(request, &arena, snapshot);

	if (request->trigger == GMT_TRIGGER_EXIT && gmt_settings()->options.check) {
		state.exit_arena = arena;
		state.exit_snapshot = *snapshot;
		state.exit_was_saved = !request->error;
		state.has_exit_snapshot = true;
	} else {
		gmt_arena_finish(&arena);
	}
}

static int ask_command(void)
{
	struct gmt_arena arena = { 0 };
	struct gmt_process process;
	if (gmt_tracer_is_active_here())
		process = gmt_this_process;
	else
		gmt_identity_describe(&arena, &process);
	const char *const arguments[] = { "check",     "--brief", "--run",
					  process.run, "--",	  gmt_settings()->options.dir,
					  NULL };
	int status = gmt_command_execute(arguments, true);
	gmt_arena_finish(&arena);
	return status;
}

enum gmt_status gmt_publish_verdict(bool is_root)
{
	const struct gmt_settings *settings = gmt_settings();
	bool is_traced = gmt_tracer_is_active_here() && state.has_exit_snapshot;
	bool command_can_judge = gmt_command_find() && (!is_traced || state.exit_was_saved);
	if (command_can_judge && !is_root)
		return GMT_STATUS_FINE;
	if (settings->problem) {
		gmt_log("%s", settings->problem);
		return GMT_STATUS_BAD_INPUT;
	}
	int status = command_can_judge ? ask_command() : -1;
	if (status >= 0)
		return (enum gmt_status)status;

	if (!is_traced) {
		gmt_log("INCOMPLETE: this process traced nothing, and without the gpumemtrace command "
			"it cannot check its children");
		return GMT_STATUS_INCOMPLETE;
	}
	if (settings->options.baseline) {
		gmt_log("GPUMEMTRACE_BASELINE needs the gpumemtrace command and a folder for snapshots");
		return GMT_STATUS_BAD_INPUT;
	}
	return render_here(&state.exit_arena, &state.exit_snapshot, gmt_render_gate);
}

GMT_AFTER_FORK(reset)
{
	memset(&state, 0, sizeof(state));
}
