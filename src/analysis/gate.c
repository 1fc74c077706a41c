#include "analysis/gate.h"

#include <inttypes.h>

#include "analysis/baseline.h"
#include "base/file.h"
#include "base/units.h"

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
	if (!suppression || finding->kind == GMT_FINDING_OUT_OF_MEMORY)
		return;
	suppression->used_count++;
	suppression->used_bytes += finding->bytes;
	finding->fails = false;
	finding->excused_by = gmt_arena_printf(arena, "leak:%s", suppression->pattern);
}

static void pass_limit(struct gmt_arena *arena, struct gmt_member *member, uint32_t stack,
		       uint64_t bytes, uint64_t limit, const char *what, const char *flag)
{
	struct gmt_finding *finding =
		bytes > limit ? gmt_findings_add(arena, member->snapshot, &member->verdict,
						 GMT_FINDING_OVER_BUDGET, stack)
			      : NULL;
	if (!finding)
		return;
	finding->fails = true;
	finding->bytes = bytes;
	finding->summary = gmt_arena_printf(
		arena, "is where %s reached %s, which is %s over the limit of %s", what,
		gmt_size(bytes).text, gmt_size(bytes - limit).text, gmt_size(limit).text);
	finding->fix = gmt_arena_printf(arena, "use less, or raise %s", flag);
}

static bool counts_as_growth(const struct gmt_finding *finding)
{
	return finding->kind == GMT_FINDING_GROWING && !finding->excused_by;
}

static void limit_growth(struct gmt_arena *arena, struct gmt_member *member, uint64_t limit)
{
	uint64_t bytes = 0;
	uint32_t stack = GMT_NONE;
	GMT_EACH(finding, member->verdict.findings) {
		if (counts_as_growth(finding)) {
			stack = bytes ? stack : finding->stack;
			bytes += finding->bytes;
		}
	}
	GMT_EACH(finding, member->verdict.findings) {
		if (counts_as_growth(finding)) {
			finding->excused_by =
				finding->fails && bytes <= limit ? "--max-growth" : NULL;
			finding->fails = bytes > limit;
		}
	}
	pass_limit(arena, member, stack, bytes, limit, "growth", "--max-growth");
}

static uint32_t largest_overhead(const struct gmt_snapshot *snapshot, uint32_t device)
{
	const struct gmt_site *largest = NULL;
	GMT_EACH(site, snapshot->sites) {
		if (site->device == device &&
		    gmt_kind_category(site->kind) == GMT_CATEGORY_CONTEXT &&
		    (!largest || site->bytes > largest->bytes))
			largest = site;
	}
	return largest ? largest->stack : GMT_NONE;
}

static void apply_limits(struct gmt_arena *arena, const struct gmt_options *options,
			 struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	if (options->max_growth_bytes != GMT_NO_LIMIT)
		limit_growth(arena, member, options->max_growth_bytes);
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		const struct gmt_device *device = &snapshot->devices.items[i];
		uint32_t overhead = largest_overhead(snapshot, i);
		pass_limit(arena, member, device->peak_live_bytes ? device->peak_stack : overhead,
			   device->peak_total_bytes, options->max_peak_bytes, "the peak",
			   "--max-peak");
		pass_limit(arena, member, overhead, device->peak_context_bytes,
			   options->max_context_bytes, "context overhead", "--max-context");
	}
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

static void add_gap(struct gmt_arena *arena, struct gmt_job *job, const char *text)
{
	const char **gap = text ? GMT_APPEND(arena, job->gaps) : NULL;
	if (gap)
		*gap = text;
}

bool gmt_gate_judge(struct gmt_arena *arena, struct gmt_job *job)
{
	bool fails = false;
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
		apply_limits(arena, &job->options, member);
		gmt_findings_sort(&member->verdict);
		fails |= member->verdict.findings.count && member->verdict.findings.items[0].fails;
		add_gap(arena, job, gap_in(arena, job, member));
	}
	if (!job->members.count)
		add_gap(arena, job,
			"nothing was traced: no process used CUDA with the library preloaded");

	if (fails)
		job->status = GMT_STATUS_FAILED;
	else
		job->status = job->gaps.count ? GMT_STATUS_INCOMPLETE : GMT_STATUS_FINE;
	return !arena->failed;
}
