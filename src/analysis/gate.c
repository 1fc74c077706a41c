#include "analysis/gate.h"

#include <inttypes.h>
#include <strings.h>

#include "analysis/baseline.h"
#include "analysis/findings/over_budget.h"
#include "base/file.h"

enum { MAX_SUPPRESSIONS_BYTES = 16 << 20 };

static const char *fail_on_name(const struct gmt_finding_kind *kind)
{
	return kind->severity == GMT_SEVERITY_DOUBT ? "doubt" : kind->name;
}

const char *gmt_gate_fail_on_name(size_t index)
{
	for (const struct gmt_finding_kind *const *kind = gmt_finding_kinds; *kind; kind++)
		if ((*kind)->severity != GMT_SEVERITY_FAILING && !index--)
			return fail_on_name(*kind);
	return NULL;
}

static uint64_t kinds_called(const char *word)
{
	uint64_t rows = 0;
	for (size_t row = 0; gmt_finding_kinds[row]; row++)
		if (strcasecmp(word, gmt_finding_kinds[row]->name) == 0 ||
		    strcasecmp(word, fail_on_name(gmt_finding_kinds[row])) == 0)
			rows |= UINT64_C(1) << row;
	return rows;
}

static bool read_fail_on(struct gmt_arena *arena, struct gmt_job *job, struct gmt_error *error)
{
	const char *word = job->options.fail_on;
	for (const char *at = word; at && *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
		word = gmt_arena_printf(arena, "%.*s", (int)strcspn(at, ", "), at);
		uint64_t rows = kinds_called(word);
		job->fail_on = rows ? job->fail_on | rows : 0;
		if (!rows)
			break;
	}
	if (!word || job->fail_on)
		return true;
	const char *names = "";
	for (size_t i = 0; gmt_gate_fail_on_name(i); i++)
		names = gmt_arena_printf(arena, "%s%s %s", names, i ? "," : "",
					 gmt_gate_fail_on_name(i));
	return gmt_fail(error, "--fail-on or GPUMEMTRACE_FAIL_ON: '%.200s' is not one of%s", word,
			names);
}

bool gmt_gate_prepare(struct gmt_arena *arena, struct gmt_job *job, struct gmt_error *error)
{
	const char *path = job->options.suppressions;
	size_t length = 0;
	if (!read_fail_on(arena, job, error))
		return false;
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
	GMT_EACH(index, finding->sites) {
		const struct gmt_site *site = &snapshot->sites.items[*index];
		if (!gmt_suppress_find(&job->suppressions, snapshot, site->stack) &&
		    !gmt_suppress_find_holder(&job->suppressions,
					      site->held_by ? site->held_by : finding->held_by))
			return NULL;
	}
	struct gmt_suppression *found =
		gmt_suppress_find(&job->suppressions, snapshot, finding->stack);
	return found ? found : gmt_suppress_find_holder(&job->suppressions, finding->held_by);
}

/* Applies --fail-on and then the suppressions. */
static void weigh(struct gmt_arena *arena, struct gmt_job *job, const struct gmt_snapshot *snapshot,
		  struct gmt_finding *finding)
{
	for (size_t row = 0; gmt_finding_kinds[row]; row++)
		finding->fails |= job->fail_on >> row & 1 &&
				  gmt_finding_kinds[row] == finding->kind &&
				  finding->kind->severity != GMT_SEVERITY_FAILING;
	struct gmt_suppression *suppression =
		job->suppressions.count ? suppression_for(job, snapshot, finding) : NULL;
	if (!suppression || (finding->kind->severity == GMT_SEVERITY_FATAL && !finding->fails))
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

/* Leaks add up, over a run's lines and its processes. */
static void fail_small_leaks(struct gmt_job *job)
{
	uint64_t bytes = 0;
	GMT_EACH(member, job->members)
		bytes += gmt_findings_small_bytes(&member->verdict);
	GMT_EACH(member, job->members) {
		if (bytes >= GMT_FAILING_GROWTH_BYTES)
			gmt_findings_fail_small(&member->verdict);
	}
}

bool gmt_gate_judge(struct gmt_arena *arena, struct gmt_job *job)
{
	bool fails = job->absences.fails;
	GMT_EACH(gap, job->absences.gaps)
		GMT_PUSH(arena, job->gaps, *gap);
	gmt_job_name_apart(arena, job);
	gmt_job_find_overlap(arena, job);
	GMT_EACH(member, job->members) {
		GMT_EACH(finding, member->verdict.findings)
			weigh(arena, job, member->snapshot, finding);
		GMT_EACH(doubt, member->verdict.doubts)
			weigh(arena, job, member->snapshot, doubt);
	}
	fail_small_leaks(job);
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
