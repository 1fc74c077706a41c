/* One table for all the processes of a run. */
#include <inttypes.h>

#include "base/units.h"
#include "render/text/parts.h"

enum { MAX_ROWS = 16, ROWS_WHEN_CUT = 4 };

#define COLUMNS "%-9s %7s  %-6s %9s %9s %9s %9s %9s  %s"

static void write_member(const struct gmt_rendering *rendering, const struct gmt_member *member,
			 bool with_host)
{
	struct gmt_arena *arena = rendering->arena;
	const struct gmt_snapshot *snapshot = member->snapshot;
	const char *name =
		snapshot->process.rank == GMT_NONE
			? ""
			: gmt_arena_printf(arena, "rank %" PRIu32, snapshot->process.rank);
	const char *remark = gmt_arena_printf(
		arena, "%s%s%s", with_host ? snapshot->process.host : "", with_host ? "  " : "",
		gmt_member_fails(member) ? gmt_member_failure(member)->kind->name : "");
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		const struct gmt_device *device = &snapshot->devices.items[i];
		struct gmt_breakdown sum = gmt_breakdown(snapshot, i);
		gmt_out_line(rendering->out, COLUMNS, name,
			     gmt_arena_printf(arena, "%" PRIu32, snapshot->process.pid),
			     gmt_device_label(arena, device), gmt_size(sum.total_bytes).text,
			     gmt_size(sum.live_bytes).text, gmt_size(sum.reserve_bytes).text,
			     gmt_size(sum.context_bytes).text,
			     gmt_size(device->peak_total_bytes).text, remark);
	}
}

static bool is_odd(const struct gmt_oddities *oddities, const struct gmt_member *member)
{
	GMT_EACH(oddity, *oddities) {
		if (oddity->member == member)
			return true;
	}
	return false;
}

static void write_sum(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	struct gmt_breakdown sum = { 0 };
	size_t count = 0;
	GMT_EACH(member, job->members) {
		if (member->ran_apart)
			continue;
		sum.total_bytes += member->sum.total_bytes;
		sum.live_bytes += member->sum.live_bytes;
		sum.reserve_bytes += member->sum.reserve_bytes;
		sum.context_bytes += member->sum.context_bytes;
		count++;
	}
	bool is_all = count == job->members.count;
	gmt_out_line(rendering->out, COLUMNS, is_all ? "all" : "at once", "", "",
		     gmt_size(sum.total_bytes).text, gmt_size(sum.live_bytes).text,
		     gmt_size(sum.reserve_bytes).text, gmt_size(sum.context_bytes).text, "", "");
	if (!is_all && count == 1)
		gmt_out_line(rendering->out, "the largest ran alone, so they are not added up");
	else if (!is_all)
		gmt_out_line(rendering->out,
			     "only the %zu that ran together and held the most are added up",
			     count);
}

void gmt_text_job_table(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	struct gmt_oddities oddities = gmt_job_odd_ranks(rendering->arena, job);
	bool is_cut = job->members.count > MAX_ROWS && !rendering->all;
	bool with_host = gmt_job_spans_hosts(job);
	const char *missing = gmt_job_missing_ranks(rendering->arena, job);
	size_t shown = 0;
	gmt_out_line(rendering->out, COLUMNS, "", "pid", "", "total", "live", "reserve", "context",
		     "peak", "");
	GMT_EACH(member, job->members) {
		if (!is_cut || shown < ROWS_WHEN_CUT || is_odd(&oddities, member) ||
		    (gmt_member_fails(member) && shown < MAX_ROWS / 2)) {
			write_member(rendering, member, with_host);
			shown++;
		}
	}
	if (is_cut)
		gmt_out_line(rendering->out, "%zu more", job->members.count - shown);
	write_sum(rendering);
	if (missing)
		gmt_out_line(rendering->out, "%s", missing);
	gmt_out_raw(rendering->out, "\n");

	GMT_EACH(oddity, oddities)
		gmt_text_wrap(rendering->out, GMT_STYLE_DOUBT, "odd one out  ", 6,
			      gmt_arena_printf(rendering->arena, "%s %s", oddity->member->name,
					       oddity->text));
	if (oddities.count)
		gmt_out_raw(rendering->out, "\n");
}

void gmt_text_idle_contexts(const struct gmt_rendering *rendering)
{
	struct gmt_arena *arena = rendering->arena;
	/* A process that is alone on its only GPU has nowhere else to do its work. */
	if (rendering->job->members.count == 1 &&
	    rendering->job->members.items[0].snapshot->devices.count < 2 &&
	    rendering->job->members.items[0].snapshot->process.rank == GMT_NONE)
		return;
	struct gmt_merged_list idle = gmt_job_idle_contexts(arena, rendering->job);
	GMT_EACH(merged, idle)
		gmt_text_wrap(
			rendering->out, GMT_STYLE_DOUBT, "idle  ", 6,
			gmt_arena_printf(
				arena,
				"%s. Avoid CUDA calls in processes, and on GPUs, that do no work.",
				gmt_words_idle_context(arena, rendering->job, merged)));
	if (idle.count)
		gmt_out_raw(rendering->out, "\n");
}
