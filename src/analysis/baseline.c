#include "analysis/baseline.h"

#include <inttypes.h>

#include "analysis/common/diff.h"
#include "base/units.h"

/* What one process had under one key. */
struct tally {
	uint64_t bytes;
	uint64_t findings;
	uint64_t bad_frees;
};

static const struct measure {
	const char *name;
	size_t offset;
	bool is_live;
} measures[] = {
	{ "live memory at its peak", offsetof(struct gmt_device, peak_live_bytes), true },
	{ "context overhead", offsetof(struct gmt_device, peak_context_bytes), false },
	{ "the peak in nvidia-smi", offsetof(struct gmt_device, peak_total_bytes), true },
};

/* Two runs of one program differ a little. */
static bool is_worse(uint64_t now, uint64_t before, uint64_t slack)
{
	return now > before + before / 10 + slack;
}

static uint64_t by_operation(const struct gmt_finding *finding)
{
	return gmt_hash_text(finding->place.lasting_key, finding->kind->name);
}

static uint64_t by_function(const struct gmt_finding *finding)
{
	const struct gmt_location *location = finding->place.location;
	if (!location || !location->file)
		return by_operation(finding);
	return gmt_hash_text(gmt_hash_text((uintptr_t)finding->kind, gmt_basename(location->file)),
			     location->function);
}

/* The operation is often a function of an installed library. It has no name any more if that
 * library has been upgraded since the baseline was taken, or was on another machine. */
static bool has_lost_operation(const struct gmt_snapshot *snapshot,
			       const struct gmt_finding *finding)
{
	struct gmt_trace trace;
	const struct gmt_location *called = NULL;
	gmt_snapshot_trace(snapshot, finding->stack, &trace);
	for (size_t i = 0; i < trace.count && trace.items[i] != finding->place.location; i++)
		called = trace.items[i];
	return called && !called->function;
}

/* Doubts count too, since --fail-on can make them fail. */
static struct gmt_finding *finding_at(const struct gmt_verdict *verdict, size_t index)
{
	if (index < verdict->findings.count)
		return &verdict->findings.items[index];
	index -= verdict->findings.count;
	return index < verdict->doubts.count ? &verdict->doubts.items[index] : NULL;
}

static void add_to_tally(struct gmt_arena *arena, struct gmt_map *tallies, uint64_t key,
			 const struct gmt_finding *finding)
{
	struct tally *tally = gmt_map_record(arena, tallies, key, sizeof(*tally));
	if (!tally)
		return;
	tally->bytes += finding->bytes;
	tally->findings++;
	tally->bad_frees += finding->bad_free ? finding->count : 0;
}

/* Under both keys. */
static struct gmt_map tally_process(struct gmt_arena *arena, const struct gmt_verdict *verdict)
{
	struct gmt_map tallies = { 0 };
	const struct gmt_finding *finding;
	for (size_t i = 0; (finding = finding_at(verdict, i)); i++) {
		add_to_tally(arena, &tallies, by_operation(finding), finding);
		if (by_function(finding) != by_operation(finding))
			add_to_tally(arena, &tallies, by_function(finding), finding);
	}
	return tallies;
}

static void remember(struct gmt_arena *arena, struct gmt_map *known, const struct gmt_map *tallies,
		     uint64_t key)
{
	struct tally *most = gmt_map_record(arena, known, key, sizeof(*most));
	const struct tally *own = gmt_map_get(tallies, key);
	if (!most || !own)
		return;
	most->bytes = gmt_max(most->bytes, own->bytes);
	most->findings = gmt_max(most->findings, own->findings);
	most->bad_frees = gmt_max(most->bad_frees, own->bad_frees);
}

static struct gmt_map tally_baseline(struct gmt_arena *arena, const struct gmt_job *baseline)
{
	struct gmt_map known = { 0 };
	GMT_EACH(member, baseline->members) {
		struct gmt_map tallies = tally_process(arena, &member->verdict);
		const struct gmt_finding *finding;
		for (size_t i = 0; (finding = finding_at(&member->verdict, i)); i++) {
			remember(arena, &known, &tallies, by_operation(finding));
			if (has_lost_operation(member->snapshot, finding))
				remember(arena, &known, &tallies, by_function(finding));
		}
	}
	return known;
}

/* NULL if it is no worse. */
static const char *worsening(struct gmt_arena *arena, struct tally now, struct tally before)
{
	if (now.findings > before.findings)
		return gmt_arena_printf(
			arena,
			"%" PRIu64 " lines of this function have this finding, up from %" PRIu64,
			now.findings, before.findings);
	if (is_worse(now.bad_frees, before.bad_frees, 0))
		return gmt_arena_printf(arena, "up from %" PRIu64 " time%s", before.bad_frees,
					gmt_plural(before.bad_frees));
	if (!is_worse(now.bytes, before.bytes, 0))
		return NULL;
	if (now.findings == 1)
		return gmt_arena_printf(arena, "up from %s", gmt_size(before.bytes).text);
	return gmt_arena_printf(arena, "%s in this function, up from %s", gmt_size(now.bytes).text,
				gmt_size(before.bytes).text);
}

static void excuse(struct gmt_arena *arena, struct gmt_verdict *verdict,
		   const struct gmt_map *known)
{
	struct gmt_map tallies = tally_process(arena, verdict);
	struct gmt_finding *finding;
	for (size_t i = 0; (finding = finding_at(verdict, i)); i++) {
		uint64_t key = by_operation(finding);
		key = gmt_map_get(known, key) ? key : by_function(finding);
		const struct tally *before = gmt_map_get(known, key);
		const struct tally *now = gmt_map_get(&tallies, key);
		if (!finding->fails || !before || !now)
			continue;
		const char *worse = worsening(arena, *now, *before);
		if (worse) {
			finding->summary = gmt_arena_printf(arena, "%s; %s in the baseline",
							    finding->summary, worse);
		} else {
			finding->fails = false;
			finding->excused_by = "the baseline";
		}
	}
}

static struct gmt_member *highest(const struct gmt_job *job, const struct measure *measure,
				  uint64_t *bytes)
{
	struct gmt_member *found = NULL;
	*bytes = 0;
	GMT_EACH(member, job->members) {
		GMT_EACH(device, member->snapshot->devices) {
			uint64_t value =
				*(const uint64_t *)((const char *)device + measure->offset);
			if (!found || value > *bytes) {
				found = member;
				*bytes = value;
			}
		}
	}
	return found;
}

static bool compare(struct gmt_arena *arena, const struct gmt_job *job,
		    const struct measure *measure)
{
	uint64_t before_bytes;
	uint64_t now_bytes;
	const struct gmt_member *before = highest(job->baseline, measure, &before_bytes);
	struct gmt_member *now = highest(job, measure, &now_bytes);
	if (!before || !now || !is_worse(now_bytes, before_bytes, GMT_MIB))
		return false;

	struct gmt_diff diff = { .at_peak = measure->is_live };
	gmt_diff_add(arena, &diff, before->snapshot, GMT_DIFF_BEFORE);
	gmt_diff_add(arena, &diff, now->snapshot, GMT_DIFF_AFTER);
	gmt_diff_finish(&diff);
	const struct gmt_change *change = gmt_diff_largest(&diff, true);
	struct gmt_finding *finding = gmt_findings_add(
		arena, now->snapshot, &now->verdict, &gmt_finding_over_budget,
		change ? change->site->stack : now->snapshot->devices.items[0].peak_stack,
		now_bytes - before_bytes);
	if (finding) {
		finding->limit = measure->name;
		finding->summary = gmt_arena_printf(
			arena, "adds the most to %s, which is %s against %s in the baseline",
			measure->name, gmt_size(now_bytes).text, gmt_size(before_bytes).text);
		finding->fix = gmt_arena_printf(arena, "bring %s back down, or take a new baseline",
						measure->name);
	}
	return true;
}

void gmt_baseline_apply(struct gmt_arena *arena, struct gmt_job *job)
{
	struct gmt_map known = tally_baseline(arena, job->baseline);
	GMT_EACH(member, job->members)
		excuse(arena, &member->verdict, &known);

	/* The last follows from the others, and is news only on its own. */
	bool has_risen = compare(arena, job, &measures[0]);
	has_risen |= compare(arena, job, &measures[1]);
	if (!has_risen)
		compare(arena, job, &measures[2]);
}
