/* The parts of the text report. */
#pragma once

#include "render/common/render.h"
#include "render/text/style.h"

/* The columns that there are, or SIZE_MAX in a file or a pipe. */
size_t gmt_text_width(const struct gmt_out *out);

/* A paragraph that begins with `lead` in that style. Lines after the first are indented. */
void gmt_text_wrap(struct gmt_out *out, enum gmt_style style, const char *lead, int indent,
		   const char *text);

/* "tip   ..." */
void gmt_text_remark(const struct gmt_rendering *rendering, const char *name, const char *text);

/* Quoted for a shell, if it needs to be. */
const char *gmt_text_shell_word(struct gmt_arena *arena, const char *text);

/* The part of the context overhead that any process would have. */
uint64_t gmt_text_unavoidable_bytes(const struct gmt_snapshot *snapshot);

void gmt_text_findings(const struct gmt_rendering *rendering,
		       const struct gmt_merged_list *findings);

/* "train.py:31 in validate keeps 4.0 MiB more on every pass..." */
const char *gmt_text_sentence(struct gmt_arena *arena, const struct gmt_merged *merged);

void gmt_text_suppressions(const struct gmt_rendering *rendering);

/* "No leak. Of the 956 MiB...", or NULL if the findings speak for themselves. */
const char *gmt_text_opening(struct gmt_arena *arena, const struct gmt_job *job,
			     const struct gmt_merged_list *findings);

/* "LEAK", "GC LAG", "accepted"... */
const char *gmt_text_tag(const struct gmt_finding *finding);
enum gmt_style gmt_text_tone(const struct gmt_finding *finding);

/* "4.0 MiB a second, which fills the GPU in 5 h", or NULL. */
const char *gmt_text_rate(struct gmt_arena *arena, const struct gmt_finding *finding);

/* What the pool's reserve is. */
const char *gmt_text_pool(struct gmt_arena *arena, const struct gmt_pool *pool);

/* The line that caused most of it, or NULL. */
const char *gmt_text_pool_place(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				const struct gmt_pool *pool);

/* "at exit" */
const char *gmt_text_moment(const struct gmt_snapshot *snapshot);

/* Without the folder of the program, and cut to fit. */
const char *gmt_text_command(struct gmt_arena *arena, const char *command);

/* Where the GPU's total comes from. */
const char *gmt_text_source(const struct gmt_device *device);

/* "GPU 0" */
const char *gmt_text_gpu(struct gmt_arena *arena, const struct gmt_device *device);

/* One line of a stack, in full. */
const char *gmt_text_location(struct gmt_arena *arena, const struct gmt_location *location);

/* Each GPU's total, split up, and its peak. */
void gmt_text_memory(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot);

void gmt_text_job_table(const struct gmt_rendering *rendering);
void gmt_text_idle_contexts(const struct gmt_rendering *rendering);
void gmt_text_buffers(const struct gmt_rendering *rendering, const struct gmt_member *member);
