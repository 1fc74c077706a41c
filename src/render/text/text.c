/* The text report: the verdict first, then where the memory is. */
#include "render/text/text.h"

#include <inttypes.h>

#include "analysis/tips.h"
#include "base/units.h"
#include "render/text/parts.h"

enum { MAX_GAPS = 5, MAX_MARKS = 8 };

static void write_title(const struct gmt_rendering *rendering)
{
	struct gmt_arena *arena = rendering->arena;
	const struct gmt_job *job = rendering->job;
	const struct gmt_snapshot *first = job->members.items[0].snapshot;
	const char *rank =
		first->process.rank == GMT_NONE
			? ""
			: gmt_arena_printf(arena, "rank %" PRIu32 ", ", first->process.rank);
	const char *which = job->members.count > 1
				    ? gmt_arena_printf(arena, ", %zu processes", job->members.count)
				    : gmt_arena_printf(arena, " (%spid %" PRIu32 ") %s", rank,
						       first->process.pid, gmt_words_moment(first));
	gmt_style_write(rendering->out, GMT_STYLE_STRONG, "gpumemtrace:");
	gmt_out_line(rendering->out, " %s%s%s", gmt_words_command(arena, first->process.command),
		     which, first->process.simulated ? ", on a simulated GPU" : "");
	gmt_out_raw(rendering->out, "\n");
}

static void write_verdict(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	struct gmt_merged_list findings = gmt_job_merge_findings(rendering->arena, job);
	struct gmt_opening opening = gmt_words_opening(rendering->arena, job, &findings);
	static const enum gmt_style styles[] = { [GMT_ANSWER_NO_LEAK] = GMT_STYLE_GOOD,
						 [GMT_ANSWER_NOT_SURE] = GMT_STYLE_DOUBT,
						 [GMT_ANSWER_LEAK] = GMT_STYLE_BAD };
	gmt_text_findings(rendering, &(struct gmt_merged_list){ findings.items, opening.after });
	gmt_text_wrap(rendering->out, styles[opening.answer], opening.headline, 0, opening.rest);
	gmt_out_raw(rendering->out, "\n");
	if (opening.after < findings.count)
		gmt_text_findings(rendering,
				  &(struct gmt_merged_list){ findings.items + opening.after,
							     findings.count - opening.after });

	bool is_printed_live = job->members.count == 1 &&
			       job->members.items[0].snapshot->trigger == GMT_TRIGGER_OUT_OF_MEMORY;
	for (size_t i = 0;
	     !is_printed_live && i < job->gaps.count && (i < MAX_GAPS || rendering->all); i++) {
		bool is_cut = i + 1 == MAX_GAPS && job->gaps.count > MAX_GAPS && !rendering->all;
		gmt_style_write(rendering->out, GMT_STYLE_DOUBT, "INCOMPLETE");
		gmt_out_line(rendering->out, "  %s%s", job->gaps.items[i],
			     is_cut ? ", and others" : "");
	}
	if (job->gaps.count && !is_printed_live)
		gmt_out_raw(rendering->out, "\n");
}

static void write_remark(const struct gmt_rendering *rendering, const char *name, const char *text)
{
	gmt_text_wrap(rendering->out, GMT_STYLE_STRONG,
		      gmt_arena_printf(rendering->arena, "%-5s ", name), 6, text);
}

static void write_remarks(const struct gmt_rendering *rendering, const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct gmt_tips tips = gmt_tips_find(rendering->arena, snapshot);
	for (size_t i = 0; i < snapshot->marks.count && (i < MAX_MARKS || rendering->all); i++) {
		const struct gmt_mark *mark = &snapshot->marks.items[i];
		write_remark(rendering, "mark",
			     gmt_arena_printf(rendering->arena,
					      "%s, %" PRIu64
					      " time%s: %s live at the first, %s at the last",
					      mark->name, mark->count, gmt_plural(mark->count),
					      gmt_size(mark->first_live_bytes).text,
					      gmt_size(mark->last_live_bytes).text));
	}
	GMT_EACH(tip, tips)
		write_remark(rendering, "tip", *tip);
	if (!tips.count && !member->verdict.findings.count &&
	    gmt_unavoidable_bytes(snapshot) > member->sum.total_bytes / 10 * 9)
		write_remark(
			rendering, "tip",
			"Each process needs its own context, so the only way to save this is to run fewer processes.");
	GMT_EACH(note, snapshot->notes)
		write_remark(rendering, "note", note->text);
}

/* Not wrapped, so that it can be copied. */
static void write_next_step(const struct gmt_rendering *rendering, const char *path)
{
	size_t length = gmt_basename(path) > path + 1 ? (size_t)(gmt_basename(path) - path - 1)
						      : strlen(path);
	gmt_style_write(rendering->out, GMT_STYLE_STRONG, "more  ");
	gmt_out_line(
		rendering->out, "gpumemtrace report --format html %s",
		gmt_text_shell_word(rendering->arena,
				    gmt_arena_printf(rendering->arena, "%.*s", (int)length, path)));
}

static const struct gmt_member *largest_member(const struct gmt_job *job)
{
	const struct gmt_member *largest = job->members.items;
	GMT_EACH(member, job->members) {
		if (member->sum.total_bytes > largest->sum.total_bytes)
			largest = member;
	}
	return largest;
}

void gmt_render_text(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	if (!job->members.count)
		return;
	write_title(rendering);
	write_verdict(rendering);
	if (job->members.count > 1)
		gmt_text_job_table(rendering);
	gmt_text_idle_contexts(rendering);

	const struct gmt_member *largest = largest_member(job);
	GMT_EACH(member, job->members) {
		if (member != largest && !rendering->all)
			continue;
		if (job->members.count > 1)
			gmt_out_line(rendering->out,
				     "%s%s, %s:", rendering->all ? "" : "The largest is ",
				     member->name, gmt_words_moment(member->snapshot));
		gmt_text_memory(rendering, member->snapshot);
		write_remarks(rendering, member);
	}
	gmt_text_suppressions(rendering);

	const char *path = largest->snapshot->path;
	if (path && !rendering->all && !rendering->buffers)
		write_next_step(rendering, path);
	GMT_EACH(member, job->members) {
		if (rendering->buffers)
			gmt_text_buffers(rendering, member);
	}
}

void gmt_render_gate(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	struct gmt_merged_list findings = gmt_job_merge_findings(rendering->arena, job);
	size_t failing = 0;
	while (failing < findings.count && findings.items[failing].finding->fails)
		failing++;
	if (!rendering->brief) {
		gmt_text_findings(rendering, &findings);
		gmt_text_suppressions(rendering);
	}

	size_t count = job->members.count + job->absences.count;
	const char *processes =
		gmt_arena_printf(rendering->arena, "%zu process%s", count, count == 1 ? "" : "es");
	const char *reason = gmt_words_gate_reason(rendering->arena, job, &findings);
	gmt_out_raw(rendering->out, "gpumemtrace: ");
	if (job->status == GMT_STATUS_FAILED) {
		gmt_style_write(rendering->out, GMT_STYLE_BAD, "FAILED");
		if (failing)
			gmt_out_line(rendering->out, " with %zu finding%s in %s, the first: %s",
				     failing, gmt_plural(failing), processes, reason);
		else
			gmt_out_line(rendering->out, ": %s", reason);
	} else if (job->status == GMT_STATUS_INCOMPLETE) {
		gmt_style_write(rendering->out, GMT_STYLE_DOUBT, "INCOMPLETE");
		gmt_out_line(rendering->out, ": %s%s", reason,
			     job->gaps.count + (job->death != NULL) > 1 ? ", and others" : "");
	} else {
		gmt_style_write(rendering->out, GMT_STYLE_GOOD, "passed");
		gmt_out_line(rendering->out, ", with nothing that fails the gate in %s", processes);
	}
}
