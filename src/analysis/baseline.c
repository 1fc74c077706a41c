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

typedef uint64_t key_function(const struct gmt_finding *finding);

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

static struct tally tally_of(const struct gmt_verdict *verdict, key_function *key_of, uint64_t key)
{
	struct tally tally = { 0 };
	GMT_EACH(finding, verdict->findings) {
		if (key_of(finding) == key) {
			tally.bytes += finding->bytes;
			tally.findings++;
			tally.bad_frees += finding->bad_free ? finding->count : 0;
		}
	}
	return tally;
}

static void remember(struct gmt_arena *arena, struct gmt_map *known,
		     const struct gmt_verdict *verdict, const struct gmt_finding *finding,
		     key_function *key_of)
{
	struct tally *most = gmt_map_record(arena, known, key_of(finding), sizeof(*most));
	if (!most)
		return;
	struct tally own = tally_of(verdict, key_of, key_of(finding));
	most->bytes = gmt_max(most->bytes, own.bytes);
	most->findings = gmt_max(most->findings, own.findings);
	most->bad_frees = gmt_max(most->bad_frees, own.bad_frees);
}

static struct gmt_map tally_baseline(struct gmt_arena *arena, const struct gmt_job *baseline)
{
	struct gmt_map known = { 0 };
	GMT_EACH(member, baseline->members) {
		GMT_EACH(finding, member->verdict.findings) {
			remember(arena, &known, &member->verdict, finding, by_operation);
			if (has_lost_operation(member->snapshot, finding))
				remember(arena, &known, &member->verdict, finding, by_function);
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
	GMT_EACH(finding, verdict->findings) {
		key_function *key_of =
			gmt_map_get(known, by_operation(finding)) ? by_operation : by_function;
		const struct tally *before =
			finding->fails ? gmt_map_get(known, key_of(finding)) : NULL;
		if (!before)
			continue;
		const char *worse =
			worsening(arena, tally_of(verdict, key_of, key_of(finding)), *before);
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
