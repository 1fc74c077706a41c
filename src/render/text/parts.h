/* The parts of the text report. */
#pragma once

#include "render/common/words.h"
#include "render/text/style.h"
#include "render/text/text.h"

/* The columns that there are, or SIZE_MAX in a file or a pipe. */
size_t gmt_text_width(const struct gmt_out *out);

/* A paragraph that begins with `lead` in that style. Lines after the first are indented. */
void gmt_text_wrap(struct gmt_out *out, enum gmt_style style, const char *lead, int indent,
		   const char *text);

/* "tip   ..." */
void gmt_text_remark(const struct gmt_rendering *rendering, const char *name, const char *text);

/* Quoted for a shell, if it needs to be. */
const char *gmt_text_shell_word(struct gmt_arena *arena, const char *text);

enum gmt_style gmt_text_tone(const struct gmt_finding *finding);
void gmt_text_findings(const struct gmt_rendering *rendering,
		       const struct gmt_merged_list *findings);
void gmt_text_suppressions(const struct gmt_rendering *rendering);

/* Each GPU's total, split up, and its peak. */
void gmt_text_memory(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot);

void gmt_text_job_table(const struct gmt_rendering *rendering);
void gmt_text_idle_contexts(const struct gmt_rendering *rendering);
void gmt_text_buffers(const struct gmt_rendering *rendering, const struct gmt_member *member);
