/* What can be wrong with one process, and what each kind of finding has to provide. */
#pragma once

#include "analysis/advice/advice.h"
#include "analysis/common/breakdown.h"
#include "base/map.h"
#include "base/units.h"

#define GMT_FAILING_GROWTH_BYTES GMT_MIB

enum gmt_severity {
	GMT_SEVERITY_NONE,   /* looks like a leak and is none, which is worth a sentence */
	GMT_SEVERITY_DOUBT,  /* may or may not be a leak, and is listed apart from the findings */
	GMT_SEVERITY_ADVICE, /* does not fail the gate */
	GMT_SEVERITY_FATAL,  /* nor does this, as the program saw the error; it cannot be suppressed
			      */
	GMT_SEVERITY_FAILING, /* fails the gate, unless it is small or excused */
};

struct gmt_finding {
	const struct gmt_finding_kind *kind;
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
	const char *evidence;
	uint64_t first_event; /* only blocks born between these are part of it; 0 and 0 for all */
	uint64_t last_event;
	const char *held_by;
	const char *fix; /* the first advice, if there is any */
	struct gmt_advice_list advice;
	double bytes_per_second; /* negative if unknown, as is the next */
	double seconds_to_full;
	double reserve_per_second; /* the part of the rate that is reserve, stranded by the blocks
				    */
	const char *limit; /* the one that was exceeded, since one line may exceed several */
	const struct gmt_bad_free *bad_free;
	const struct gmt_failure *failure;
};

struct gmt_verdict {
	GMT_LIST(struct gmt_finding) findings;
	GMT_LIST(struct gmt_finding) doubts; /* those of GMT_SEVERITY_DOUBT */
	GMT_LIST(struct gmt_finding) caches; /* those of GMT_SEVERITY_NONE */
};

/* The search of one snapshot. */
struct gmt_search {
	struct gmt_arena *arena;
	const struct gmt_snapshot *snapshot;
	struct gmt_verdict *verdict;
	struct gmt_map evidence_by_key;
	struct gmt_evidence *evidence;
	/* Sites whose memory others may be replacing, once they have been looked for. */
	GMT_LIST(const struct gmt_site *) draining;
	bool has_draining;
};

/* A labelled line under a finding. A list has its name on the first line, and "" on the others. */
struct gmt_detail {
	const char *name;
	const char *text;
	uint64_t bytes; /* shown in a column before the text, unless 0 */
};

struct gmt_details {
	struct gmt_arena *arena;
	bool all; /* lists are not cut short */
	struct gmt_detail *items;
	size_t count;
};

struct gmt_finding_kind {
	const char *name;      /* in the formats that programs read */
	const char *tag;       /* in those that people read */
	const char *short_tag; /* for top, if the tag is too wide */
	enum gmt_severity severity;
	uint64_t small_bytes; /* below this it is tagged "small", and does not fail */
	bool is_leak;

	/* Adds findings, or evidence for them. NULL if they are added from elsewhere. */
	void (*find)(struct gmt_search *search);
	/* Adds the details that only this kind has. May be NULL. */
	void (*describe)(struct gmt_details *details, const struct gmt_snapshot *snapshot,
			 const struct gmt_finding *finding);
};

#define GMT_FINDING(id) extern const struct gmt_finding_kind gmt_finding_##id;
#include "analysis/findings/kinds.def"
#undef GMT_FINDING

/* Adds a finding at this stack, with only its size known yet. NULL if memory ran out. */
struct gmt_finding *gmt_findings_add(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				     struct gmt_verdict *verdict,
				     const struct gmt_finding_kind *kind, uint32_t stack,
				     uint64_t bytes);

#define GMT_ADD_DETAIL(details, name, bytes, ...) \
	GMT_PUSH((details)->arena, *(details), \
		 (struct gmt_detail){ name, gmt_arena_printf((details)->arena, __VA_ARGS__), \
				      bytes })

/* " (3 times)", or "" for once. */
const char *gmt_finding_times(struct gmt_arena *arena, uint64_t count);

static inline bool gmt_finding_is_doubt(const struct gmt_finding *finding)
{
	return finding->kind->severity == GMT_SEVERITY_DOUBT;
}

static inline bool gmt_finding_is_bad(const struct gmt_finding *finding)
{
	return finding->fails || finding->kind->severity == GMT_SEVERITY_FATAL;
}

static inline bool gmt_finding_is_small(const struct gmt_finding *finding)
{
	return finding->kind->small_bytes && !finding->fails && !finding->excused_by;
}
