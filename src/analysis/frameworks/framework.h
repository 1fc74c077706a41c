/* What is particular to a framework that has a pool: its words, and the advice that applies. */
#pragma once

#include "analysis/languages/language.h"

/* How to make the pool give back what it does not use. */
struct gmt_release {
	const char *call;
	const char *remark;
	const struct gmt_language_rules *language; /* NULL for any */
	bool is_for_cache;			   /* not for its pools of other kinds */
};

/* Any member but the first may be NULL. */
struct gmt_framework {
	const char *pool; /* the name that its adapter gives in a snapshot */
	const char *python_folder;
	bool has_tensors;      /* rather than buffers */
	const char *host_copy; /* continues "keep ..." */
	/* Functions that take a cuBLAS workspace from the pool. Ends with NULL. */
	const char *const *workspace_makers;

	/* How the path of the file that loads checkpoints ends, and the fix for one left idle. */
	const char *loader_file;
	const char *loader_fix;

	struct gmt_release releases[3];
	const char *defragment_setting;
	const char *reserve_tip; /* for a pool that is large and empty by design */
};

#define GMT_FRAMEWORK(id) extern const struct gmt_framework gmt_framework_##id;
#include "analysis/frameworks/frameworks.def"
#undef GMT_FRAMEWORK
