/* The text report: the verdict first, then where the memory is. */
#include <inttypes.h>

#include "analysis/fixes.h"
#include "base/units.h"
#include "render/text_parts.h"

enum { WIDTH = 100, MAX_COMMAND_BYTES = 60, MAX_GAPS = 5, MAX_MARKS = 8 };

/* The last space in the range that does not part a number from its unit. */
static const char *last_break(const char *start, size_t length)
{
	const char *space = memrchr(start, ' ', length);
	bool before_unit = space && space > start && space[-1] >= '0' && space[-1] <= '9' &&
			   (space[1] == 'B' || (space[1] && gmt_starts_with(space + 2, "iB")));
	return before_unit ? last_break(start, (size_t)(space - start)) : space;
}

void gmt_text_wrap(struct gmt_out *out, int indent, const char *text)
{
	for (int margin = 0; *text; margin = indent) {
		size_t length = strlen(text);
		if (length > (size_t)(WIDTH - margin)) {
			const char *space =
				last_break(text + indent, (size_t)(WIDTH - margin - indent) + 1);
			length = space && space > text ? (size_t)(space - text)
						       : strcspn(text + 1, " ") + 1;
		}
		gmt_out_line(out, "%*s%.*s", margin, "", (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

const char *gmt_text_moment(const struct gmt_snapshot *snapshot)
{
	static const char *const moments[] = {
		[GMT_TRIGGER_EXIT] = "at exit",
		[GMT_TRIGGER_SIGNAL] = "on a signal",
		[GMT_TRIGGER_REQUEST] = "on request",
		[GMT_TRIGGER_OUT_OF_MEMORY] = "on running out of memory",
		[GMT_TRIGGER_CHECKPOINT] = "at its last checkpoint",
	};
	return snapshot->ending == GMT_ENDING_SIGTERM ? "on SIGTERM" : moments[snapshot->trigger];
}

const char *gmt_text_command(struct gmt_arena *arena, const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));
	command = slash ? slash + 1 : command;
	size_t length = strlen(command);
	if (length <= MAX_COMMAND_BYTES)
		return command;
	size_t head = MAX_COMMAND_BYTES / 3;
	size_t tail = length - 2 * head;
	while (head && (command[head] & 0xC0) == 0x80)
		head--;
	while ((command[tail] & 0xC0) == 0x80)
		tail++;
	return gmt_arena_printf(arena, "%.*s...%s", (int)head, command, command + tail);
}

static void write_title(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	const struct gmt_snapshot *first = job->members.items[0].snapshot;
	const char *command = gmt_text_command(rendering->arena, first->process.command);
	const char *simulated = first->process.simulated ? ", on a simulated GPU" : "";
	if (job->members.count > 1)
		gmt_out_line(rendering->out, "gpumemtrace: %s, %zu processes%s", command,
			     job->members.count, simulated);
	else if (first->process.rank != GMT_NONE)
		gmt_out_line(rendering->out,
			     "gpumemtrace: %s (rank %" PRIu32 ", pid %" PRIu32 ") %s%s", command,
			     first->process.rank, first->process.pid, gmt_text_moment(first),
			     simulated);
	else
		gmt_out_line(rendering->out, "gpumemtrace: %s (pid %" PRIu32 ") %s%s", command,
			     first->process.pid, gmt_text_moment(first), simulated);
	gmt_out_raw(rendering->out, "\n");
}

/* Thread stacks count as far as ordinary kernels need them. */
static uint64_t unavoidable_bytes(const struct gmt_snapshot *snapshot)
{
	uint64_t bytes = 0;
	GMT_EACH(site, snapshot->sites) {
		if (site->kind == GMT_KIND_CONTEXT ||
		    (site->kind == GMT_KIND_LOCAL_MEMORY && site->bytes < GMT_GIB))
			bytes += site->bytes;
	}
	return bytes;
}

static const char *explain_context(struct gmt_arena *arena, const struct gmt_breakdown *sum,
				   uint64_t usual_bytes)
{
	uint64_t extra_bytes = gmt_excess(sum->context_bytes, usual_bytes);
	if (sum->context_bytes < sum->total_bytes / 10)
		return "";
	if (extra_bytes > usual_bytes / 2)
		return gmt_arena_printf(
			arena,
			" %s is what CUDA and its libraries take, which is more than usual; the table says for what.",
			gmt_size(sum->context_bytes).text);
	return gmt_arena_printf(arena,
				" %s is what CUDA itself takes, in every process that uses a GPU. "
				"That is normal, and does not grow with your data.",
				gmt_size(sum->context_bytes).text);
}

/* For someone who has never heard of a context or a caching allocator. */
static const char *explain_total(struct gmt_arena *arena, const struct gmt_job *job)
{
	struct gmt_breakdown sum = { 0 };
	uint64_t usual_bytes = 0;
	GMT_EACH(member, job->members) {
		usual_bytes += unavoidable_bytes(member->snapshot);
		sum.total_bytes += member->sum.total_bytes;
		sum.live_bytes += member->sum.live_bytes;
		sum.reserve_bytes += member->sum.reserve_bytes - member->sum.opaque_bytes;
		sum.context_bytes += member->sum.context_bytes;
		sum.opaque_bytes += member->sum.opaque_bytes;
	}
	if (!sum.total_bytes)
		return "The program has given back all of its GPU memory.";

	const char *text =
		gmt_arena_printf(arena, "Of the %s that nvidia-smi shows, %s is %syour data.",
				 gmt_size(sum.total_bytes).text,
				 sum.live_bytes ? gmt_size(sum.live_bytes).text : "none",
				 sum.opaque_bytes ? "known to be " : "");
	text = gmt_arena_printf(arena, "%s%s", text, explain_context(arena, &sum, usual_bytes));
	if (sum.reserve_bytes >= sum.total_bytes / 10)
		text = gmt_arena_printf(
			arena,
			"%s %s is free, and kept by an allocator so that your next request is quick.",
			text, gmt_size(sum.reserve_bytes).text);
	if (sum.opaque_bytes)
		text = gmt_arena_printf(
			arena,
			"%s %s is in a pool that cannot be seen into, where a leak would not show.",
			text, gmt_size(sum.opaque_bytes).text);
	return text;
}

/* NULL if the findings speak for themselves. */
static const char *headline(const struct gmt_job *job, const struct gmt_merged_list *findings)
{
	const char *text = job->gaps.count ? "No leak so far." : "No leak.";
	GMT_EACH(member, job->members) {
		if (member->sum.opaque_bytes)
			text = "No leak in what can be seen.";
	}
	GMT_EACH(merged, *findings) {
		const struct gmt_finding *finding = merged->finding;
		if (finding->fails || finding->kind == GMT_FINDING_OUT_OF_MEMORY)
			return NULL;
		if (finding->excused_by && finding->kind != GMT_FINDING_INCONCLUSIVE &&
		    finding->kind != GMT_FINDING_GC_LAG)
			return "No leak, apart from what you have accepted.";
		if (finding->kind == GMT_FINDING_GROWING)
			text = "No leak of 1 MiB or more.";
	}
	return text;
}

const char *gmt_text_opening(struct gmt_arena *arena, const struct gmt_job *job,
			     const struct gmt_merged_list *findings)
{
	const char *verdict = headline(job, findings);
	return verdict ? gmt_arena_printf(arena, "%s %s", verdict, explain_total(arena, job))
		       : NULL;
}

static void write_verdict(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	struct gmt_merged_list findings = gmt_job_merge_findings(rendering->arena, job);
	const char *opening = gmt_text_opening(rendering->arena, job, &findings);
	if (opening) {
		gmt_text_wrap(rendering->out, 0, opening);
		gmt_out_raw(rendering->out, "\n");
	}
	gmt_text_findings(rendering, &findings);

	bool is_printed_live = job->members.count == 1 &&
			       job->members.items[0].snapshot->trigger == GMT_TRIGGER_OUT_OF_MEMORY;
	for (size_t i = 0;
	     !is_printed_live && i < job->gaps.count && (i < MAX_GAPS || rendering->all); i++)
		gmt_out_line(rendering->out, "INCOMPLETE  %s%s", job->gaps.items[i],
			     i + 1 == MAX_GAPS && job->gaps.count > MAX_GAPS && !rendering->all
				     ? ", and others"
				     : "");
	if (job->gaps.count && !is_printed_live)
		gmt_out_raw(rendering->out, "\n");
}

static void write_remarks(const struct gmt_rendering *rendering, const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct gmt_tips tips = gmt_fix_shrink(rendering->arena, snapshot);
	for (size_t i = 0; i < snapshot->marks.count && (i < MAX_MARKS || rendering->all); i++) {
		const struct gmt_mark *mark = &snapshot->marks.items[i];
		gmt_out_line(rendering->out,
			     "mark  %s, %" PRIu64 " time%s: %s live at the first, %s at the last",
			     mark->name, mark->count, gmt_plural(mark->count),
			     gmt_size(mark->first_live_bytes).text,
			     gmt_size(mark->last_live_bytes).text);
	}
	GMT_EACH(tip, tips)
		gmt_text_wrap(rendering->out, 6,
			      gmt_arena_printf(rendering->arena, "tip   %s", *tip));
	if (!tips.count && !member->verdict.findings.count &&
	    unavoidable_bytes(snapshot) > member->sum.total_bytes / 10 * 9)
		gmt_out_line(
			rendering->out,
			"tip   Each process pays for its own context, so only fewer processes on a GPU cost less.");
	GMT_EACH(note, snapshot->notes)
		gmt_text_wrap(rendering->out, 6,
			      gmt_arena_printf(rendering->arena, "note  %s", note->text));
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
				     member->name, gmt_text_moment(member->snapshot));
		gmt_text_memory(rendering, member->snapshot);
		write_remarks(rendering, member);
	}
	gmt_text_suppressions(rendering);

	const char *path = largest->snapshot->path;
	if (path && !rendering->all && !rendering->buffers)
		gmt_out_line(rendering->out, "more  gpumemtrace report --all %.*s",
			     gmt_basename(path) > path + 1 ? (int)(gmt_basename(path) - path - 1)
							   : (int)strlen(path),
			     path);
	GMT_EACH(member, job->members) {
		if (rendering->buffers)
			gmt_text_buffers(rendering, member);
	}
}
