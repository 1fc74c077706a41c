/* The parts of the text report. */
#pragma once

#include "render/common/render.h"
#include "render/common/words.h"
#include "render/text/wrap.h"

enum gmt_style gmt_text_tone(const struct gmt_finding *finding);
void gmt_text_findings(const struct gmt_rendering *rendering,
		       const struct gmt_merged_list *findings);
void gmt_text_suppressions(const struct gmt_rendering *rendering);

/* Each GPU's total, split up, and its peak. */
void gmt_text_memory(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot);

void gmt_text_job_table(const struct gmt_rendering *rendering);
void gmt_text_idle_contexts(const struct gmt_rendering *rendering);
void gmt_text_buffers(const struct gmt_rendering *rendering, const struct gmt_member *member);
