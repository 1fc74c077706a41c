/* Which line of a stack is the user's. */
#pragma once

#include "model/snapshot.h"

struct gmt_place {
	const struct gmt_location *location; /* NULL for an empty stack */
	/* Equal for the same line. */
	uint64_t key;
	/* Equal for the same operation in the same function, wherever the line has moved to. */
	uint64_t lasting_key;
};

/* The innermost frame in the user's own code, or failing that the nearest thing to one. */
struct gmt_place gmt_blame(const struct gmt_snapshot *snapshot, uint32_t stack);

/* "train.py:31 in validate", without debug information "main (app+0x1234)", and in R without
 * line numbers "torch_randn(n, 3) in validate". */
const char *gmt_blame_text(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			   const struct gmt_location *location);
const char *gmt_blame_stack_text(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 uint32_t stack);

/* Whether any frame's function has this in its name. */
bool gmt_blame_passes_through(const struct gmt_snapshot *snapshot, uint32_t stack,
			      const char *part);

/* Whether this file was installed, rather than written or built by the user. */
bool gmt_blame_is_installed(const char *path);

/* "fill_kernel" for a mangled "at::native::fill_kernel<float>(...)". Other text is kept. */
const char *gmt_blame_kernel_name(struct gmt_arena *arena, const char *name);
