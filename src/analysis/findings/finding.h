/* What is wrong with one process. */
#pragma once

#include "analysis/common/blame.h"

enum gmt_finding_kind {
	GMT_FINDING_BAD_FREE,
	GMT_FINDING_UNFREED,
	GMT_FINDING_GROWING,
	GMT_FINDING_OVER_BUDGET,
	GMT_FINDING_OUT_OF_MEMORY,
	GMT_FINDING_GC_LAG,
	/* Not a finding: something that may or may not be a leak. */
	GMT_FINDING_INCONCLUSIVE,
};

extern const char *const gmt_finding_names[];

#define GMT_FAILING_GROWTH_BYTES GMT_MIB

struct gmt_finding {
	enum gmt_finding_kind kind;
	bool fails;
	const char *excused_by; /* why it does not fail, if it would have */
	uint64_t bytes;
	uint64_t count;
	uint32_t device;
	uint32_t stack;
	struct gmt_place place;
	uint32_t site; /* the largest, or GMT_NONE */
	GMT_LIST(uint32_t) sites;

	const char *summary; /* continues a sentence that starts with the place */
	const char *held_by;
	const char *fix;
	double bytes_per_second; /* negative if unknown, as is the next */
	double seconds_to_full;
	const struct gmt_bad_free *bad_free;
	const struct gmt_failure *failure;
};

struct gmt_verdict {
	GMT_LIST(struct gmt_finding) findings;
	GMT_LIST(struct gmt_finding) doubts; /* all of kind GMT_FINDING_INCONCLUSIVE */
};

/* The snapshot's frames must be located. False if memory ran out. */
bool gmt_findings_judge(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			struct gmt_verdict *verdict);

/* Adds a finding at this stack, with nothing else known yet. NULL if memory ran out. */
struct gmt_finding *gmt_findings_add(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				     struct gmt_verdict *verdict, enum gmt_finding_kind kind,
				     uint32_t stack);

/* Those that fail first, then by kind, then the largest. */
void gmt_findings_sort(struct gmt_verdict *verdict);
int gmt_findings_order(const struct gmt_finding *first, const struct gmt_finding *second);
