#include "tracer/dump/gating.h"

#include <inttypes.h>
#include <unistd.h>

#include "analysis/gate.h"
#include "model/roll.h"
#include "render/common/words.h"
#include "render/text/text.h"
#include "tracer/core/fork.h"
#include "tracer/core/identity.h"
#include "tracer/core/settings.h"
#include "tracer/core/stage.h"
#include "tracer/dump/command.h"
#include "tracer/dump/symbolize.h"

static struct {
	double keeping_since;
	struct gmt_rolls signed_rolls;

	struct gmt_arena *arena;
	struct gmt_snapshot *_Atomic exit_snapshot;
	bool is_readable; /* by the command, from a file or from a roll */
} state;

void gmt_gating_keep_roll(void)
{
	state.keeping_since = gmt_rolls_create_lasting();
}

void gmt_gating_sign(void)
{
	gmt_rolls_sign(&state.signed_rolls, &gmt_this_process);
}

static bool judge(struct gmt_arena *arena, struct gmt_snapshot *snapshot, struct gmt_job *job)
{
	if (gmt_symbolize_here(arena, snapshot) && gmt_job_add(arena, job, snapshot) &&
	    gmt_gate_judge(arena, job))
		return true;
	gmt_log("no memory was left to make the report");
	return false;
}

static void print(struct gmt_arena *arena, const struct gmt_job *job, gmt_renderer *render)
{
	struct gmt_out out;
	if (!gmt_log_has_stderr())
		return;
	gmt_out_init(&out, STDERR_FILENO);
	render(&(struct gmt_rendering){ .arena = arena, .out = &out, .job = job, .brief = true });
	gmt_out_flush(&out);
}

void gmt_gating_report_here(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	struct gmt_job job = { .options = gmt_settings()->options };
	struct gmt_error error;
	if (!gmt_gate_prepare(arena, &job, &error))
		gmt_log("%s", error.text);
	if (judge(arena, snapshot, &job))
		print(arena, &job, gmt_render_text);
}

static enum gmt_status conclude_here(bool is_printed)
{
	struct gmt_job job = { .options = gmt_settings()->options };
	struct gmt_error error;
	const char *reason = "no memory was left to judge it";
	if (!gmt_gate_prepare(state.arena, &job, &error)) {
		job.status = GMT_STATUS_BAD_INPUT;
		reason = error.text;
		if (is_printed)
			gmt_log("%s", reason);
	} else if (!judge(state.arena, state.exit_snapshot, &job)) {
		job.status = GMT_STATUS_INCOMPLETE;
	} else {
		struct gmt_merged_list findings = gmt_job_merge_findings(state.arena, &job);
		reason = gmt_words_gate_reason(state.arena, &job, &findings);
		if (is_printed)
			print(state.arena, &job, gmt_render_gate);
	}
	gmt_rolls_leave_verdict(&state.signed_rolls, job.status, reason);
	return job.status;
}

void gmt_gating_hand_in(struct gmt_arena *arena, struct gmt_snapshot *snapshot, bool was_saved)
{
	bool is_copied = gmt_rolls_leave_copy(&state.signed_rolls, snapshot);
	state.is_readable = was_saved || (is_copied && state.signed_rolls.count);
	state.arena = arena;
	state.exit_snapshot = snapshot;
	if (!is_copied)
		conclude_here(false);
}

static int ask_command(struct gmt_arena *arena)
{
	const struct gmt_options *options = &gmt_settings()->options;
	struct gmt_process process;
	if (gmt_tracer_is_active_here())
		process = gmt_this_process;
	else
		gmt_identity_describe(arena, &process);
	const char *keeper =
		gmt_arena_printf(arena, "%d,%" PRIu64 ",%d", getpid(),
				 (uint64_t)(state.keeping_since * 1e6), options->run != NULL);
	const char *const arguments[] = { GMT_KEEPER_FLAG, keeper,	    process.run,
					  options->dir,	   process.command, NULL };
	return gmt_command_execute(arguments, true);
}

/* With no command each process judges itself, and its parent may have ignored its status. */
static enum gmt_status conclude_for_children(struct gmt_arena *arena, const struct gmt_rolls *kept)
{
	struct gmt_signers signers = gmt_rolls_read(arena, kept);
	enum gmt_status worst = GMT_STATUS_FINE;
	GMT_EACH(signer, signers) {
		if (signer->pid == (uint32_t)getpid() || (signer->has_verdict && !signer->status))
			continue;
		bool fails = signer->has_verdict && signer->status == GMT_STATUS_FAILED;
		gmt_log("%s in pid %" PRIu32 ": %s", fails ? "FAILED" : "INCOMPLETE", signer->pid,
			signer->has_verdict ? signer->reason : "it gave no verdict");
		worst = (enum gmt_status)gmt_max(worst,
						 fails ? GMT_STATUS_FAILED : GMT_STATUS_INCOMPLETE);
	}
	return worst;
}

static enum gmt_status conclude(struct gmt_arena *arena, bool is_root, const struct gmt_rolls *kept)
{
	const struct gmt_settings *settings = gmt_settings();
	bool is_traced = gmt_tracer_is_active_here() && state.exit_snapshot;
	bool has_command = gmt_command_find();
	if (has_command && !is_root && (!is_traced || state.is_readable))
		return GMT_STATUS_FINE;
	if (settings->problem) {
		gmt_log("%s", settings->problem);
		return GMT_STATUS_BAD_INPUT;
	}
	bool can_ask = is_root && has_command && (!is_traced || state.is_readable || kept->count);
	int status = can_ask ? ask_command(arena) : -1;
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
	enum gmt_status own = conclude_here(true);
	return (enum gmt_status)gmt_max(own, conclude_for_children(arena, kept));
}

enum gmt_status gmt_gating_conclude(bool is_root)
{
	struct gmt_arena arena = { 0 };
	struct gmt_rolls kept = { 0 };
	if (is_root)
		gmt_rolls_open_lasting(&kept, getpid());
	enum gmt_status status = conclude(&arena, is_root, &kept);
	gmt_rolls_remove(&kept);
	gmt_arena_finish(&arena);
	return status;
}

GMT_AFTER_FORK(reset)
{
	memset(&state, 0, sizeof(state));
}
