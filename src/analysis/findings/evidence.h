/* Gathers what the sites show, so that all those of one line of the user's make one finding. */
#pragma once

#include "analysis/common/growth.h"
#include "analysis/findings/finding.h"

/* One way in which a kind of finding shows. */
struct gmt_symptom {
	const struct gmt_finding_kind *kind;
	uint64_t least_bytes; /* a line with less is not reported */
	/* Sets the summary and the fix. */
	void (*explain)(struct gmt_search *search, const struct gmt_evidence *evidence,
			struct gmt_finding *finding);
};

/* The sites of one line on one GPU that have one symptom. */
struct gmt_evidence {
	const struct gmt_symptom *symptom;
	const struct gmt_site *site; /* the largest */
	uint64_t largest_bytes;
	GMT_LIST(uint32_t) sites;
	uint64_t bytes;
	uint64_t count;
	uint64_t held_bytes;
	uint64_t workspace_bytes; /* a part of `bytes` */
	struct gmt_evidence *next;

	/* For the symptom's own use. */
	const char *reason;
	uint64_t survived_bytes;
	struct gmt_growth growth; /* the largest site's, but with the births of all */
	double bytes_per_second;
	double reserve_per_second;
};

/* Equal for the sites of one line on one GPU. */
uint64_t gmt_evidence_key(const struct gmt_search *search, const struct gmt_site *site);

/* What the site's line has of this symptom, or NULL. */
const struct gmt_evidence *gmt_evidence_get(const struct gmt_search *search,
					    const struct gmt_symptom *symptom,
					    const struct gmt_site *site);

/* NULL if memory ran out. */
struct gmt_evidence *gmt_evidence_add(struct gmt_search *search, const struct gmt_symptom *symptom,
				      const struct gmt_site *site, uint64_t bytes, uint64_t count);

/* "200 tensors", or the name of a workspace that is nearly all of it. */
const char *gmt_evidence_describe(const struct gmt_search *search,
				  const struct gmt_evidence *evidence);

/* Turns all the evidence into findings. */
void gmt_evidence_conclude(struct gmt_search *search);
