#include "tracer/dump/publish.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "analysis/findings/verdict.h"
#include "base/file.h"
#include "model/writer.h"
#include "tracer/core/adapter.h"
#include "tracer/core/fork.h"
#include "tracer/core/settings.h"
#include "tracer/core/stage.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/census.h"
#include "tracer/dump/command.h"
#include "tracer/dump/finalizers.h"
#include "tracer/dump/gating.h"
#include "tracer/dump/holders.h"
#include "tracer/dump/metrics.h"
#include "tracer/dump/oom.h"
#include "tracer/dump/reserve.h"
#include "tracer/dump/writer.h"
#include "tracer/lang/languages.h"
#include "tracer/lang/python.h"

static struct {
	bool has_warned;
	bool has_warned_of_metrics;
	_Atomic uint32_t exit_status;
	/* The exit snapshot is kept for the gate. */
	struct gmt_arena exit_arena;
	struct gmt_snapshot exit_snapshot;
	_Atomic bool has_exit_snapshot;
} state;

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
	const char *folder = gmt_settings()->options.dir;
	char checkpoint[PATH_MAX];
	request->error = gmt_snapshot_name(request->path, sizeof(request->path), folder, snapshot,
					   request->trigger)
				 ? gmt_file_make_folders(folder)
				 : ENAMETOOLONG;
	if (!request->error)
		request->error = gmt_snapshot_save(snapshot, request->path);
	if (!request->error && request->trigger == GMT_TRIGGER_EXIT &&
	    gmt_snapshot_name(checkpoint, sizeof(checkpoint), folder, snapshot,
			      GMT_TRIGGER_CHECKPOINT))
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

enum { HURRIED_SEARCH_SECONDS = 2 };

static void search_holders(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	struct gmt_verdict verdict;
	uint32_t seconds = gmt_settings()->options.holders_s;
	if (snapshot->ending == GMT_ENDING_SIGTERM)
		seconds = (uint32_t)gmt_min(seconds, HURRIED_SEARCH_SECONDS);
	if (seconds && gmt_python_is_running())
		gmt_adapters_amend(arena, snapshot);
	if (seconds && gmt_python_is_running() && gmt_snapshot_locate(arena, snapshot) &&
	    gmt_findings_judge(arena, snapshot, &verdict))
		gmt_holders_find(arena, snapshot, &verdict, seconds);
	gmt_snapshot_unlocate(snapshot);
}

static void print_report(const struct gmt_dump_request *request, struct gmt_arena *arena,
			 struct gmt_snapshot *snapshot)
{
	bool is_quiet = request->trigger == GMT_TRIGGER_CHECKPOINT ||
			request->trigger == GMT_TRIGGER_REQUEST ||
			(request->trigger == GMT_TRIGGER_EXIT && gmt_settings()->options.quiet &&
			 !request->error);
	const char *const arguments[] = { "report", "--brief",	   "--store-names",
					  "--",	    request->path, NULL };
	if (is_quiet || !gmt_log_has_stderr())
		return;
	snapshot->path = request->error ? NULL : gmt_arena_copy(arena, request->path);
	if (request->error || gmt_command_execute(arguments, false) != 0)
		gmt_gating_report_here(arena, snapshot);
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
	if (request->search_python && gmt_settings()->options.holders_s && gmt_python_is_running())
		gmt_reserve_ask_python(&dump);
	if (request->trigger == GMT_TRIGGER_EXIT && snapshot->failures.count)
		snapshot->exit_status = state.exit_status;
	struct gmt_failing failing = gmt_oom_failing();
	bool is_hurried = request->ending == GMT_ENDING_SIGTERM;
	/* R kills its forked workers as soon as they have answered, well before a walk could end.
	 */
	if ((is_hurried || request->ending == GMT_ENDING_QUICK_EXIT) && gmt_languages_with_walker())
		save(request, snapshot);
	if (request->trigger != GMT_TRIGGER_CHECKPOINT || failing.thread)
		gmt_census_take(&dump, request->search_python && !is_hurried, failing);
	/* The thread that SIGTERM stopped may hold a lock that the search needs, such as malloc's.
	 */
	if (request->search_python && is_hurried)
		save(request, snapshot);
	if (request->search_python)
		search_holders(&arena, snapshot);
	/* A language's runtime may ask for a checkpoint, to have the ledger read at that moment. */
	if (request->trigger != GMT_TRIGGER_CHECKPOINT || gmt_settings()->options.checkpoint_s)
		save(request, snapshot);
	else
		request->error = 0;
	if (request->trigger != GMT_TRIGGER_EXIT) {
		print_report(request, &arena, snapshot);
		gmt_arena_finish(&arena);
		return;
	}
	state.exit_arena = arena;
	state.exit_snapshot = *snapshot;
	gmt_gating_hand_in(&state.exit_arena, &state.exit_snapshot, !request->error);
	print_report(request, &state.exit_arena, &state.exit_snapshot);
	state.has_exit_snapshot = true;
}

bool gmt_publish_note_exit_status(int status)
{
	state.exit_status = (uint32_t)status & 0xFF;
	return state.has_exit_snapshot && state.exit_snapshot.failures.count &&
	       state.exit_snapshot.exit_status != state.exit_status;
}

void gmt_publish_amend(void)
{
	struct gmt_dump_request request = { .trigger = GMT_TRIGGER_EXIT };
	if (!state.has_exit_snapshot)
		return;
	state.exit_snapshot.exit_status = state.exit_status;
	gmt_snapshot_unlocate(&state.exit_snapshot);
	save(&request, &state.exit_snapshot);
	gmt_gating_hand_in(&state.exit_arena, &state.exit_snapshot, !request.error);
}

GMT_AFTER_FORK(reset)
{
	memset(&state, 0, sizeof(state));
}
