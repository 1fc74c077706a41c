/* The processes of one run, and what shows only when they are seen together. */
#pragma once

#include "analysis/common/breakdown.h"
#include "analysis/findings/verdict.h"
#include "analysis/suppress.h"
#include "base/status.h"

struct gmt_member {
	const struct gmt_snapshot *snapshot;
	struct gmt_verdict verdict;
	struct gmt_breakdown sum;
	const char *name; /* "rank 3", "pid 4121", "pid 4121 of rank 3" or "pid 4121 on node7" */
	bool ran_apart;	  /* not at the moment for which the job's memory is added up */
};

/* As opposed to a failure that the program got over. */
static inline bool gmt_member_died_of_memory(const struct gmt_member *member)
{
	return member->snapshot->failures.count &&
	       (member->snapshot->exit_status ||
		member->snapshot->trigger == GMT_TRIGGER_OUT_OF_MEMORY);
}

/* The first finding that fails the gate, or NULL. */
static inline const struct gmt_finding *gmt_member_failure(const struct gmt_member *member)
{
	const struct gmt_verdict *verdict = &member->verdict;
	if (verdict->findings.count && verdict->findings.items[0].fails)
		return verdict->findings.items;
	return verdict->doubts.count && verdict->doubts.items[0].fails ? verdict->doubts.items
								       : NULL;
}

static inline bool gmt_member_fails(const struct gmt_member *member)
{
	return gmt_member_failure(member) != NULL;
}

/* What is known of a run beyond the snapshots that could be read. */
struct gmt_absences {
	size_t count; /* processes that used CUDA and left no snapshot */
	bool fails;   /* by the own verdict of one, which the first gap gives */
	GMT_LIST(const char *) gaps;
};

void gmt_absences_add(struct gmt_arena *arena, struct gmt_absences *absences, const char *gap,
		      bool fails);

/* A zeroed job with options is empty. */
struct gmt_job {
	struct gmt_options options;
	GMT_LIST(struct gmt_member) members;
	struct gmt_suppressions suppressions;
	uint64_t fail_on; /* a bit for each row of gmt_finding_kinds */
	const struct gmt_job *baseline;
	/* The members are whole runs, not chosen moments, so one that has not exited is a gap. */
	bool expects_exits;
	struct gmt_absences absences;

	/* Set by the gate. */
	enum gmt_status status;
	GMT_LIST(const char *) gaps; /* why the trace is incomplete */
	/* Why the run is, where a process died of running out of memory. Otherwise NULL. */
	const char *death;
};

/* Judges the snapshot, whose frames must be located. False if memory ran out. */
bool gmt_job_add(struct gmt_arena *arena, struct gmt_job *job, const struct gmt_snapshot *snapshot);

/* Makes the names distinct where a rank has workers or the job has several hosts. */
void gmt_job_name_apart(struct gmt_arena *arena, struct gmt_job *job);

/* Finds the processes that ran at one time and hold the most between them. The others ran apart. */
void gmt_job_find_overlap(struct gmt_arena *arena, struct gmt_job *job);

bool gmt_job_spans_hosts(const struct gmt_job *job);

/* "only 3 of the job's 4 ranks left a snapshot here", or NULL if all did. */
const char *gmt_job_missing_ranks(struct gmt_arena *arena, const struct gmt_job *job);

/* Equal things that several processes have. */
struct gmt_merged {
	const struct gmt_member *member;   /* that has the most */
	const struct gmt_finding *finding; /* that member's; NULL for idle contexts */
	uint32_t stack;
	uint64_t largest_bytes;
	uint64_t bytes;
	uint64_t count;
	GMT_LIST(const struct gmt_member *) members;
};

/* Whether it is a failed allocation of which some process died. */
bool gmt_merged_was_fatal(const struct gmt_merged *merged);

struct gmt_merged_list {
	struct gmt_merged *items;
	size_t count;
};

/* Findings of the same kind at the same line, in the order of gmt_findings_sort(), then doubts. */
struct gmt_merged_list gmt_job_merge_findings(struct gmt_arena *arena, const struct gmt_job *job);

/* Contexts on which nothing was ever allocated or imported, by the line that made them. */
struct gmt_merged_list gmt_job_idle_contexts(struct gmt_arena *arena, const struct gmt_job *job);

/* "ranks 0-2, 5", "pid 4121" or "all 8 processes". */
const char *gmt_job_name_members(struct gmt_arena *arena, const struct gmt_job *job,
				 const struct gmt_merged *merged);

struct gmt_oddity {
	const struct gmt_member *member;
	const char *text;
};

struct gmt_oddities {
	struct gmt_oddity *items;
	size_t count;
};

/* Ranks whose memory is far from that of most, and the line that makes most of the difference. */
struct gmt_oddities gmt_job_odd_ranks(struct gmt_arena *arena, const struct gmt_job *job);
