/* The table of finding kinds, and the search for all of them. */
#pragma once

#include "analysis/findings/finding.h"

/* Ends with NULL. */
extern const struct gmt_finding_kind *const gmt_finding_kinds[];

/* The snapshot's frames must be located. False if memory ran out. */
bool gmt_findings_judge(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			struct gmt_verdict *verdict);

/* Those that fail first, then by kind, then the largest. */
void gmt_findings_sort(struct gmt_verdict *verdict);
int gmt_findings_order(const struct gmt_finding *first, const struct gmt_finding *second);
