/* Sites, gathered into the rows of a table. */
#pragma once

#include "analysis/common/breakdown.h"
#include "analysis/common/roles.h"

/* What one module, or one function of a library, made beneath the user's line. */
struct gmt_part {
	const struct gmt_site *site;
	const char *name; /* "LlamaMLP", "nested_concat" */
	uint64_t bytes;
};

/* The sites of one kind and role that one line of the user's causes. */
struct gmt_row {
	const struct gmt_site *site; /* the largest */
	struct gmt_place place;
	enum gmt_role role;
	const char *what; /* "50 tensors", "weights in 8 tensors", "thread stacks"... */
	uint64_t bytes;
	uint64_t count;
	uint64_t largest_bytes;
	size_t other_lines;		 /* that gmt_rows_by_role() has merged into it */
	GMT_LIST(struct gmt_part) parts; /* one for each site, with no name */
};

struct gmt_rows {
	struct gmt_row *items;
	size_t count;
};

/* Largest first. With `at_peak`, for what was held when live memory was at its highest. */
struct gmt_rows gmt_breakdown_rows(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				   uint32_t device, enum gmt_category category, bool at_peak);

/* The same for what was live at a failure. */
struct gmt_rows gmt_failure_rows(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 const struct gmt_failure *failure);

/* A model that is the user's own code has each role on many lines. This merges their rows, apart
 * from those of other tensors, which only the line tells apart. */
void gmt_rows_by_role(struct gmt_arena *arena, struct gmt_rows *rows);

/* "train.py:12 and 3 more lines" */
const char *gmt_row_place(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			  const struct gmt_row *row);

/* "1.7 GiB LlamaMLP (model.layers.*.mlp), 0.6 GiB LlamaAttention", or NULL if nothing is known. */
const char *gmt_row_parts(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			  const struct gmt_row *row);

/* "held by __main__.model", "no holder found", for a workspace the setting that controls it, or
 * NULL if nobody looked or none is expected. */
const char *gmt_row_holder(struct gmt_arena *arena, const struct gmt_row *row);

/* "model.layers.*.mlp", or else the module's class, or NULL. */
static inline const char *gmt_site_module(const struct gmt_site *site)
{
	return site->tag.module_path ? site->tag.module_path : site->tag.module_class;
}
