#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "render/text/parts.h"

enum {
	MAX_FINDINGS = 6,
	MAX_DOUBTS = 2,
	MAX_HOLDERS = 5,
	MAX_OTHERS = 3,
	MAX_SOURCE_BYTES = 8 << 20,
	MAX_LINE_BYTES = 120
};

const char *gmt_text_tag(const struct gmt_finding *finding)
{
	static const char *const tags[] = {
		[GMT_FINDING_BAD_FREE] = "BAD FREE",
		[GMT_FINDING_UNFREED] = "LEAK",
		[GMT_FINDING_GROWING] = "LEAK",
		[GMT_FINDING_OVER_BUDGET] = "OVER BUDGET",
		[GMT_FINDING_OUT_OF_MEMORY] = "OUT OF MEMORY",
		[GMT_FINDING_GC_LAG] = "GC LAG",
		[GMT_FINDING_INCONCLUSIVE] = "inconclusive",
	};
	if (finding->excused_by)
		return "accepted";
	return finding->kind == GMT_FINDING_GROWING && !finding->fails ? "small"
								       : tags[finding->kind];
}

enum gmt_style gmt_text_tone(const struct gmt_finding *finding)
{
	if (finding->fails || finding->kind == GMT_FINDING_OUT_OF_MEMORY)
		return GMT_STYLE_BAD;
	return finding->excused_by ? GMT_STYLE_STRONG : GMT_STYLE_DOUBT;
}

const char *gmt_text_sentence(struct gmt_arena *arena, const struct gmt_merged *merged)
{
	return gmt_arena_printf(
		arena, "%s %s",
		gmt_blame_text(arena, merged->member->snapshot, merged->finding->place.location),
		merged->finding->summary);
}

/* A file that has changed since the run may have another line under that number. */
static void write_source(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			 const struct gmt_location *location)
{
	struct stat status;
	if (!location || !location->file || !location->line)
		return;
	const char *path = location->file[0] == '/' || !snapshot->process.directory
				   ? location->file
				   : gmt_arena_printf(rendering->arena, "%s/%s",
						      snapshot->process.directory, location->file);
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (double)status.st_mtime > snapshot->process.start_time)
		return;

	struct gmt_arena scratch = { 0 };
	struct gmt_error error;
	size_t length;
	char *line = gmt_file_read(&scratch, path, MAX_SOURCE_BYTES, &length, &error);
	for (uint32_t number = 1; line && number < location->line; number++)
		line = (line = strchr(line, '\n')) ? line + 1 : NULL;
	if (line) {
		line += strspn(line, " \t");
		line[strcspn(line, "\r\n")] = '\0';
		for (char *tab = line; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		size_t shown = gmt_min(strlen(line), MAX_LINE_BYTES);
		while (shown && (line[shown] & 0xC0) == 0x80)
			shown--;
		gmt_style_write(rendering->out, GMT_STYLE_STRONG, "          %.*s%s", (int)shown,
				line, line[shown] ? "..." : "");
		gmt_out_raw(rendering->out, "\n");
	}
	gmt_arena_finish(&scratch);
}

static void write_detail(const struct gmt_rendering *rendering, const char *name, const char *text)
{
	if (text)
		gmt_text_wrap(rendering->out, GMT_STYLE_FAINT,
			      gmt_arena_printf(rendering->arena, "      %-10s ", name), 17, text);
}

static void write_amount(const struct gmt_rendering *rendering, const char *name, uint64_t bytes,
			 const char *text)
{
	gmt_text_wrap(rendering->out, GMT_STYLE_FAINT,
		      gmt_arena_printf(rendering->arena, "      %-10s ", name), 27,
		      gmt_arena_printf(rendering->arena, "%8s  %s", gmt_size(bytes).text, text));
}

static void write_place(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			const char *name, uint32_t stack)
{
	if (stack != GMT_NONE)
		write_detail(rendering, name,
			     gmt_blame_stack_text(rendering->arena, snapshot, stack));
}

const char *gmt_text_rate(struct gmt_arena *arena, const struct gmt_finding *finding)
{
	double rate = finding->bytes_per_second;
	bool is_slow = rate < (double)GMT_MIB;
	if (rate <= 0 || rate > 1e15)
		return NULL;
	const char *text = gmt_arena_printf(arena, "%s %s",
					    gmt_size((uint64_t)(is_slow ? rate * 3600 : rate)).text,
					    is_slow ? "an hour" : "a second");
	if (finding->seconds_to_full < 0)
		return text;
	return gmt_arena_printf(arena, "%s, which fills the GPU in %s", text,
				gmt_duration(finding->seconds_to_full).text);
}

static void write_shares(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			 const struct gmt_failure *failure)
{
	struct gmt_arena *arena = rendering->arena;
	for (size_t i = 0; i < failure->shares.count; i++) {
		const struct gmt_share *share = &failure->shares.items[i];
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		if (i < MAX_HOLDERS || rendering->all)
			write_amount(
				rendering, i ? "" : "holders", share->bytes,
				gmt_arena_printf(
					arena, "%s, %s",
					gmt_breakdown_describe(arena, snapshot, site, share->count),
					gmt_blame_stack_text(arena, snapshot, site->stack)));
	}
	const char *name = "stranded";
	GMT_EACH(share, failure->shares) {
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		if (share->pinning_bytes < share->bytes ||
		    share->pinning_bytes < failure->reserve_bytes / 20 || !share->pinning_bytes)
			continue;
		write_amount(rendering, name, share->pinning_bytes,
			     gmt_arena_printf(
				     arena, "of the pool, in gaps around %s (%s), %s",
				     gmt_breakdown_describe(arena, snapshot, site, share->count),
				     gmt_size(share->bytes).text,
				     gmt_blame_stack_text(arena, snapshot, site->stack)));
		name = "";
	}
}

static void write_failure(const struct gmt_rendering *rendering,
			  const struct gmt_snapshot *snapshot, const struct gmt_failure *failure)
{
	struct gmt_arena *arena = rendering->arena;
	if (!failure->examined)
		return;
	write_detail(
		rendering, "in use",
		gmt_arena_printf(arena, "%s by this process on %s, of which %s was live",
				 gmt_size(failure->total_bytes).text,
				 gmt_text_gpu(arena, &snapshot->devices.items[failure->device]),
				 gmt_size(failure->live_bytes).text));
	const char *pools =
		failure->reserve_bytes
			? gmt_arena_printf(arena, ", and %s in pools, in pieces of at most %s",
					   gmt_size(failure->reserve_bytes).text,
					   gmt_size(failure->largest_hole_bytes).text)
			: "";
	write_detail(rendering, "free",
		     gmt_arena_printf(arena, "%s on the GPU%s",
				      failure->device_read
					      ? gmt_size(failure->device_free_bytes).text
					      : "an unknown amount",
				      pools));
	write_shares(rendering, snapshot, failure);
	GMT_EACH(other, failure->neighbours)
		if (other < failure->neighbours.items + MAX_OTHERS || rendering->all)
			write_amount(rendering, other == failure->neighbours.items ? "others" : "",
				     other->bytes,
				     gmt_arena_printf(arena, "pid %" PRIu32 " %s", other->pid,
						      other->name ? other->name : ""));
}

static void write_stack(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			uint32_t stack)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	for (size_t i = 0; i < trace.count; i++)
		gmt_out_line(rendering->out, "      %-10s %s", i ? "" : "stack",
			     gmt_text_location(rendering->arena, trace.items[i]));
}

/* `previous` is the finding above, or NULL. */
static void write_finding(const struct gmt_rendering *rendering, const struct gmt_merged *merged,
			  const struct gmt_finding *previous)
{
	struct gmt_arena *arena = rendering->arena;
	const struct gmt_finding *finding = merged->finding;
	const struct gmt_snapshot *snapshot = merged->member->snapshot;
	gmt_text_wrap(rendering->out, gmt_text_tone(finding), gmt_text_tag(finding), 6,
		      gmt_arena_printf(arena, "  %s%s%s", gmt_text_sentence(arena, merged),
				       finding->excused_by ? "; allowed by " : "",
				       finding->excused_by ? finding->excused_by : ""));
	if (finding->excused_by && !rendering->all)
		return;

	write_source(rendering, snapshot, finding->place.location);
	if (rendering->job->members.count > 1)
		write_detail(rendering, "in",
			     gmt_arena_printf(
				     arena, merged->members.count > 1 ? "%s, %s in all" : "%s only",
				     gmt_job_name_members(arena, rendering->job, merged),
				     gmt_size(merged->bytes).text));
	if (finding->bad_free) {
		write_place(rendering, snapshot, "allocated", finding->bad_free->allocation_stack);
		write_place(rendering, snapshot, "first free", finding->bad_free->first_free_stack);
	}
	if (finding->failure)
		write_failure(rendering, snapshot, finding->failure);
	write_detail(rendering, "held by", finding->held_by);
	write_detail(rendering, "rate", gmt_text_rate(arena, finding));
	bool is_repeated = finding->fix && previous && !previous->excused_by &&
			   gmt_same_text(previous->fix, finding->fix);
	write_detail(rendering, "fix", is_repeated ? "as above" : finding->fix);
	if (rendering->all)
		write_stack(rendering, snapshot, finding->stack);
}

void gmt_text_findings(const struct gmt_rendering *rendering,
		       const struct gmt_merged_list *findings)
{
	size_t shown = 0;
	size_t doubts = 0;
	GMT_EACH(merged, *findings) {
		doubts += merged->finding->kind == GMT_FINDING_INCONCLUSIVE;
		if (!rendering->all && (shown == MAX_FINDINGS || doubts > MAX_DOUBTS))
			break;
		write_finding(rendering, merged, shown ? merged[-1].finding : NULL);
		gmt_out_raw(rendering->out, "\n");
		shown++;
	}
	if (shown < findings->count) {
		gmt_out_line(rendering->out, "and %zu more, which --all lists",
			     findings->count - shown);
		gmt_out_raw(rendering->out, "\n");
	}
}

void gmt_text_suppressions(const struct gmt_rendering *rendering)
{
	GMT_EACH(suppression, rendering->job->suppressions) {
		if (suppression->used_count)
			gmt_out_line(rendering->out,
				     "used suppression    leak:%s (%" PRIu64 " finding%s, %s)",
				     suppression->pattern, suppression->used_count,
				     gmt_plural(suppression->used_count),
				     gmt_size(suppression->used_bytes).text);
	}
	GMT_EACH(suppression, rendering->job->suppressions) {
		if (!suppression->used_count)
			gmt_out_line(rendering->out, "unused suppression  leak:%s (line %zu)",
				     suppression->pattern, suppression->line);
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

	const char *processes =
		gmt_arena_printf(rendering->arena, "%zu process%s", job->members.count,
				 job->members.count == 1 ? "" : "es");
	gmt_out_raw(rendering->out, "gpumemtrace: ");
	if (job->status == GMT_STATUS_FAILED) {
		gmt_style_write(rendering->out, GMT_STYLE_BAD, "FAILED");
		gmt_out_line(rendering->out, " with %zu finding%s in %s, the first: %s", failing,
			     gmt_plural(failing), processes,
			     gmt_text_sentence(rendering->arena, findings.items));
	} else if (job->status == GMT_STATUS_INCOMPLETE) {
		gmt_style_write(rendering->out, GMT_STYLE_DOUBT, "INCOMPLETE");
		gmt_out_line(rendering->out, ": %s%s", job->gaps.items[0],
			     job->gaps.count > 1 ? ", and others" : "");
	} else {
		gmt_style_write(rendering->out, GMT_STYLE_GOOD, "passed");
		gmt_out_line(rendering->out, ", with nothing that fails the gate in %s", processes);
	}
}
