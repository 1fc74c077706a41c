/* How the walk of R's heap reached a tensor, as an expression that a user could type. */
#pragma once

#include "tracer/lang/walk.h"

/* A step's edge is one of these in its low bits, under a symbol or an index. */
enum gmt_r_edge {
	GMT_R_EDGE_SILENT,
	GMT_R_EDGE_VARIABLE,
	GMT_R_EDGE_ITEM,
	GMT_R_EDGE_ATTRIBUTE,
	GMT_R_EDGE_CLOSURE,
	GMT_R_EDGE_BITS = 3
};
#define GMT_R_EDGE(kind, value) ((uint64_t)(value) << GMT_R_EDGE_BITS | (kind))

void gmt_r_path_describe(struct gmt_walk *walk, const struct gmt_wanted *wanted,
			 struct gmt_array *array);
