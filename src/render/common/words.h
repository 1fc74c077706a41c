/* The phrases that several formats share. */
#pragma once

#include "analysis/job.h"

struct gmt_opening {
	enum gmt_answer answer;
	const char *headline; /* "No leak." */
	const char *rest;     /* " Of the 956 MiB...", or "" */
	size_t after;	      /* so many findings come before it */
};

struct gmt_opening gmt_words_opening(struct gmt_arena *arena, const struct gmt_job *job,
				     const struct gmt_merged_list *findings);

/* The part of the context overhead that any process would have. */
uint64_t gmt_unavoidable_bytes(const struct gmt_snapshot *snapshot);

/* "LEAK", "GC LAG", "accepted"... */
const char *gmt_words_tag(const struct gmt_finding *finding);

/* "train.py:31 in validate keeps 4.0 MiB more on every pass..." */
const char *gmt_words_sentence(struct gmt_arena *arena, const struct gmt_merged *merged);

/* The first failing finding, or else the first gap in the trace, or else "". */
const char *gmt_words_gate_reason(struct gmt_arena *arena, const struct gmt_job *job,
				  const struct gmt_merged_list *findings);

/* The lines between a finding's sentence and its fix. */
struct gmt_details gmt_words_details(struct gmt_arena *arena, const struct gmt_job *job,
				     const struct gmt_merged *merged, bool all);

/* For an item of gmt_job_idle_contexts(). */
const char *gmt_words_idle_context(struct gmt_arena *arena, const struct gmt_job *job,
				   const struct gmt_merged *merged);

/* What the pool's reserve is. */
const char *gmt_words_pool(struct gmt_arena *arena, const struct gmt_pool *pool);

/* The line that caused most of it, or NULL. */
const char *gmt_words_pool_place(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 const struct gmt_pool *pool);

/* "at exit" */
const char *gmt_words_moment(const struct gmt_snapshot *snapshot);

/* Without the folder of the program, and cut to fit. */
const char *gmt_words_command(struct gmt_arena *arena, const char *command);

/* Where the GPU's total comes from. */
const char *gmt_words_source(const struct gmt_device *device);

/* One line of a stack, in full. */
const char *gmt_words_location(struct gmt_arena *arena, const struct gmt_location *location);

/* A frame's file, to quote from. NULL if it has changed since the run, as its lines may have moved.
 */
char *gmt_words_read_source(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			    const char *path);
