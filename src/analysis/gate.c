#include "analysis/gate.h"

#include <inttypes.h>

#include "analysis/baseline.h"
#include "analysis/findings/over_budget.h"
#include "base/file.h"

enum { MAX_SUPPRESSIONS_BYTES = 16 << 20 };

bool gmt_gate_read_suppressions(struct gmt_arena *arena, struct gmt_job *job,
				struct gmt_error *error)
{
	const char *path = job->options.suppressions;
	size_t length = 0;
	if (!path)
		return true;
	const char *text = gmt_file_read(arena, path, MAX_SUPPRESSIONS_BYTES, &length, error);
	return text && gmt_suppress_parse(arena, path, text, length, &job->suppressions, error);
}

/* A finding of several sites is suppressed only if each of them is. */
static struct gmt_suppression *suppression_for(const struct gmt_job *job,
					       const struct gmt_snapshot *snapshot,
					       const struct gmt_finding *finding)
{
	GMT_EACH(site, finding->sites) {
		if (!gmt_suppress_find(&job->suppressions, snapshot,
				       snapshot->sites.items[*site].stack))
			return NULL;
	}
	return gmt_suppress_find(&job->suppressions, snapshot, finding->stack);
}

static void suppress(struct gmt_arena *arena, struct gmt_job *job,
		     const struct gmt_snapshot *snapshot, struct gmt_finding *finding)
{
	struct gmt_suppression *suppression =
		job->suppressions.count ? suppression_for(job, snapshot, finding) : NULL;
	if (!suppression || finding->kind->severity == GMT_SEVERITY_FATAL)
		return;
	suppression->used_count++;
	suppression->used_bytes += finding->bytes;
	finding->fails = false;
	finding->excused_by = gmt_arena_printf(arena, "leak:%s", suppression->pattern);
}

static const char *gap_in(struct gmt_arena *arena, const struct gmt_job *job,
			  const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	bool was_asked_for =
		snapshot->trigger == GMT_TRIGGER_SIGNAL || snapshot->trigger == GMT_TRIGGER_REQUEST;
	if (snapshot->dropped)
		return gmt_arena_printf(arena, "%s dropped %" PRIu64 " record%s", member->name,
					snapshot->dropped, gmt_plural(snapshot->dropped));
	if (snapshot->trigger != GMT_TRIGGER_EXIT && (job->expects_exits || !was_asked_for))
		return gmt_arena_printf(arena, "%s did not end cleanly, or is still running",
					member->name);
	if (!snapshot->devices.count && !snapshot->bad_frees.count)
		return gmt_arena_printf(arena, "%s was not seen to use any GPU", member->name);
	return NULL;
}

static const char *death_of(struct gmt_arena *arena, const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	if (!snapshot->exit_status || !gmt_member_died_of_memory(member))
		return NULL;
	const struct gmt_failure *last = &snapshot->failures.items[snapshot->failures.count - 1];
	return gmt_arena_printf(arena, "%s ran out of GPU memory at %s, and exited with %" PRIu32,
				member->name, gmt_blame_stack_text(arena, snapshot, last->stack),
				snapshot->exit_status);
}

bool gmt_gate_judge(struct gmt_arena *arena, struct gmt_job *job)
{
	bool fails = job->absences.fails;
	GMT_EACH(gap, job->absences.gaps)
		GMT_PUSH(arena, job->gaps, *gap);
	gmt_job_name_apart(arena, job);
	GMT_EACH(member, job->members) {
		GMT_EACH(finding, member->verdict.findings)
			suppress(arena, job, member->snapshot, finding);
		GMT_EACH(doubt, member->verdict.doubts)
			suppress(arena, job, member->snapshot, doubt);
	}
	if (job->baseline)
		gmt_baseline_apply(arena, job);
	GMT_EACH(member, job->members) {
		struct gmt_search search = { .arena = arena,
					     .snapshot = member->snapshot,
					     .verdict = &member->verdict };
		gmt_over_budget_find(&search, &job->options);
		gmt_findings_sort(&member->verdict);
		fails |= gmt_member_fails(member);
		const char *gap = gap_in(arena, job, member);
		if (gap)
			GMT_PUSH(arena, job->gaps, gap);
		if (!job->death)
			job->death = death_of(arena, member);
	}
	if (!job->members.count && !job->absences.count && !job->gaps.count)
		GMT_PUSH(arena, job->gaps,
			 "nothing was traced: no process used CUDA with the library preloaded");

	if (fails)
		job->status = GMT_STATUS_FAILED;
	else
		job->status =
			job->gaps.count || job->death ? GMT_STATUS_INCOMPLETE : GMT_STATUS_FINE;
	return !arena->failed;
}
