/* The table of finding kinds, and the search for all of them. */
#pragma once

#include "analysis/findings/finding.h"

/* Ends with NULL. */
extern const struct gmt_finding_kind *const gmt_finding_kinds[];

/* The snapshot's frames must be located. False if memory ran out. */
bool gmt_findings_judge(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			struct gmt_verdict *verdict);

enum gmt_answer { GMT_ANSWER_NO_LEAK, GMT_ANSWER_NOT_SURE, GMT_ANSWER_LEAK };

/* As in the JSON report. */
extern const char *const gmt_answer_names[];

/* Whether the process leaks, leaving out what is small or has been accepted. */
enum gmt_answer gmt_findings_answer(const struct gmt_snapshot *snapshot,
				    const struct gmt_verdict *verdict);

/* The leaks that are too small to fail one by one, and have not been accepted. */
uint64_t gmt_findings_small_bytes(const struct gmt_verdict *verdict);
void gmt_findings_fail_small(struct gmt_verdict *verdict);

/* Those that fail first, then by kind, then the largest. */
void gmt_findings_sort(struct gmt_verdict *verdict);
int gmt_findings_order(const struct gmt_finding *first, const struct gmt_finding *second);
