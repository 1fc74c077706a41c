#include "analysis/findings/finding.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/findings/growing.h"
#include "analysis/tips.h"
#include "base/units.h"

const char *const gmt_finding_names[] = {
	"bad-free", "unfreed", "growing", "over-budget", "out-of-memory", "gc-lag", "inconclusive",
};

struct gmt_finding *gmt_findings_add(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				     struct gmt_verdict *verdict, enum gmt_finding_kind kind,
				     uint32_t stack)
{
	struct gmt_finding *finding = kind == GMT_FINDING_INCONCLUSIVE
					      ? GMT_APPEND(arena, verdict->doubts)
					      : GMT_APPEND(arena, verdict->findings);
	if (finding)
		*finding = (struct gmt_finding){
			.kind = kind,
			.device = GMT_NONE,
			.stack = stack,
			.place = gmt_blame(snapshot, stack),
			.site = GMT_NONE,
			.bytes_per_second = -1,
			.seconds_to_full = -1,
		};
	return finding;
}

static const char *times(struct gmt_arena *arena, uint64_t count)
{
	return count > 1 ? gmt_arena_printf(arena, " (%" PRIu64 " times)", count) : "";
}

static const char *describe_misuse(struct gmt_arena *arena, const struct gmt_bad_free *bad_free)
{
	struct gmt_amount size = gmt_size(bad_free->bytes);
	switch ((enum gmt_misuse)bad_free->misuse) {
	case GMT_MISUSE_DOUBLE:
		return gmt_arena_printf(arena, "frees a buffer of %s that was already freed",
					size.text);
	case GMT_MISUSE_INTERIOR:
		return gmt_arena_printf(arena, "frees an address in the middle of a buffer of %s",
					size.text);
	case GMT_MISUSE_SWEPT:
		return gmt_arena_printf(arena, "frees a buffer of %s that went with its context",
					size.text);
	case GMT_MISUSE_WRONG_CALL:
		return gmt_arena_printf(arena,
					"frees a buffer of %s with a call that is not for its kind",
					size.text);
	case GMT_MISUSE_UNKNOWN:
		break;
	}
	return gmt_arena_printf(
		arena, "frees 0x%" PRIx64 ", which was never allocated or was freed long ago",
		bad_free->address);
}

static void add_bad_frees(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			  struct gmt_verdict *verdict)
{
	GMT_EACH(bad_free, snapshot->bad_frees) {
		struct gmt_finding *finding = gmt_findings_add(
			arena, snapshot, verdict, GMT_FINDING_BAD_FREE, bad_free->stack);
		if (!finding)
			return;
		finding->fails = true;
		finding->bytes = bad_free->bytes;
		finding->count = bad_free->count;
		finding->bad_free = bad_free;
		finding->summary = gmt_arena_printf(arena, "%s%s", describe_misuse(arena, bad_free),
						    times(arena, bad_free->count));
		finding->fix = gmt_fix_bad_free(snapshot, bad_free);
	}
}

static void add_failures(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			 struct gmt_verdict *verdict)
{
	GMT_EACH(failure, snapshot->failures) {
		struct gmt_finding *finding = gmt_findings_add(
			arena, snapshot, verdict, GMT_FINDING_OUT_OF_MEMORY, failure->stack);
		if (!finding)
			return;
		finding->bytes = failure->request_bytes;
		finding->count = failure->count;
		finding->device = failure->device;
		finding->failure = failure;
		finding->summary = gmt_arena_printf(arena, "asked for %s and did not get it%s",
						    gmt_size(failure->request_bytes).text,
						    times(arena, failure->count));
		finding->fix = gmt_fix_failure(snapshot, failure);
	}
}

int gmt_findings_order(const struct gmt_finding *first, const struct gmt_finding *second)
{
	int order = gmt_order(second->fails, first->fails);
	if (!order)
		order = gmt_order(first->kind, second->kind);
	if (!order)
		order = gmt_order(second->bytes, first->bytes);
	return order ? order : gmt_order(first->place.key, second->place.key);
}

static int compare(const void *a, const void *b)
{
	return gmt_findings_order(a, b);
}

void gmt_findings_sort(struct gmt_verdict *verdict)
{
	if (verdict->findings.count)
		qsort(verdict->findings.items, verdict->findings.count, sizeof(struct gmt_finding),
		      compare);
	if (verdict->doubts.count)
		qsort(verdict->doubts.items, verdict->doubts.count, sizeof(struct gmt_finding),
		      compare);
}

bool gmt_findings_judge(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			struct gmt_verdict *verdict)
{
	*verdict = (struct gmt_verdict){ 0 };
	add_bad_frees(arena, snapshot, verdict);
	add_failures(arena, snapshot, verdict);
	gmt_leaks_find(arena, snapshot, verdict);
	gmt_findings_sort(verdict);
	return !arena->failed;
}
