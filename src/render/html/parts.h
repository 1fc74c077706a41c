/* The parts of the HTML report's data. page/data.js reads what these write. */
#pragma once

#include "analysis/common/roles.h"
#include "base/json.h"
#include "render/common/calls.h"
#include "render/common/render.h"

struct gmt_page {
	struct gmt_arena *arena;
	struct gmt_json json;
	struct gmt_calls calls;
};

/* The traced program's text, made plain. NULL is written as null. */
void gmt_html_text(struct gmt_page *page, const char *key, const char *text);
void gmt_html_numbers(struct gmt_page *page, const char *key, const uint64_t *numbers,
		      size_t count);
void gmt_html_sum(struct gmt_page *page, const struct gmt_breakdown *sum);

/* Each of these writes members of an object that is open. A view is one process, or a diff. */
void gmt_html_process(struct gmt_page *page, const struct gmt_member *member);
void gmt_html_changes(struct gmt_page *page, const struct gmt_diff *diff);

/* Parts of a process's view. The first two write nothing for a GPU that has none. */
void gmt_html_failure(struct gmt_page *page, const struct gmt_snapshot *snapshot, uint32_t device);
void gmt_html_episode(struct gmt_page *page, const struct gmt_snapshot *snapshot, uint32_t device);
void gmt_html_tensors(struct gmt_page *page, const struct gmt_snapshot *snapshot);
void gmt_html_roles(struct gmt_page *page, const char *key, const struct gmt_roles *roles);

/* `first_view` is the number of the view of the job's first member. */
void gmt_html_verdict(struct gmt_page *page, const struct gmt_job *job, size_t first_view);

/* The lines around each place that is in the page's calls so far. */
void gmt_html_sources(struct gmt_page *page);

/* Whether the flame graph counts the place as the user's code. */
bool gmt_html_is_own(const struct gmt_call_place *place);
