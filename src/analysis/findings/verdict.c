#include "analysis/findings/verdict.h"

#include "analysis/findings/evidence.h"

const struct gmt_finding_kind *const gmt_finding_kinds[] = {
#define GMT_FINDING(id) &gmt_finding_##id,
#include "analysis/findings/kinds.def"
	NULL,
};

const char *const gmt_answer_names[] = { "no-leak", "inconclusive", "leak" };

enum gmt_answer gmt_findings_answer(const struct gmt_snapshot *snapshot,
				    const struct gmt_verdict *verdict)
{
	GMT_EACH(finding, verdict->findings) {
		if (finding->fails && finding->kind->is_leak)
			return GMT_ANSWER_LEAK;
	}
	GMT_EACH(doubt, verdict->doubts) {
		if (!doubt->excused_by)
			return GMT_ANSWER_NOT_SURE;
	}
	return snapshot->dropped ? GMT_ANSWER_NOT_SURE : GMT_ANSWER_NO_LEAK;
}

uint64_t gmt_findings_small_bytes(const struct gmt_verdict *verdict)
{
	uint64_t bytes = 0;
	GMT_EACH(finding, verdict->findings)
		bytes += gmt_finding_is_small(finding) ? finding->bytes : 0;
	return bytes;
}

void gmt_findings_fail_small(struct gmt_verdict *verdict)
{
	GMT_EACH(finding, verdict->findings)
		finding->fails |= gmt_finding_is_small(finding);
}

static size_t row_of(const struct gmt_finding *finding)
{
	size_t row = 0;
	while (gmt_finding_kinds[row] != finding->kind)
		row++;
	return row;
}

int gmt_findings_order(const struct gmt_finding *first, const struct gmt_finding *second)
{
	int order = gmt_order(second->fails, first->fails);
	if (!order)
		order = gmt_order(row_of(first), row_of(second));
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
	GMT_SORT(verdict->findings, compare);
	GMT_SORT(verdict->doubts, compare);
}

bool gmt_findings_judge(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			struct gmt_verdict *verdict)
{
	struct gmt_search search = { .arena = arena, .snapshot = snapshot, .verdict = verdict };
	*verdict = (struct gmt_verdict){ 0 };
	gmt_roles_assign(snapshot);
	for (size_t i = 0; gmt_finding_kinds[i]; i++)
		if (gmt_finding_kinds[i]->find)
			gmt_finding_kinds[i]->find(&search);
	gmt_evidence_conclude(&search);
	gmt_findings_sort(verdict);
	return !arena->failed;
}
