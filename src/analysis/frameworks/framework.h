/* What is particular to a framework: its words, and the advice that applies. */
#pragma once

#include "analysis/languages/language.h"

/* How to make the pool give back what it does not use. */
struct gmt_release {
	const char *call;
	const char *remark;
	const struct gmt_language_rules *language; /* NULL for any */
	bool is_for_cache;			   /* not for its pools of other kinds */
};

/* What a program is doing while a frame is on its stack. The innermost frame that says, decides. */
enum gmt_phase {
	GMT_PHASE_NONE,
	GMT_PHASE_BUILD, /* making, moving or loading a model */
	GMT_PHASE_FORWARD,
	GMT_PHASE_TRAINING_FORWARD, /* one that is known to record a graph */
	GMT_PHASE_BACKWARD,
	GMT_PHASE_OPTIMIZER,
	GMT_PHASE_CLOSURE, /* the program's own code, called by an optimizer */
	GMT_PHASE_STATE,   /* making an optimizer's state */
	GMT_PHASE_BUCKETS,
	GMT_PHASE_KV_CACHE,
	GMT_PHASE_WORKSPACE,
	GMT_PHASE_TEMPORARY,
	GMT_PHASE_GATHER, /* collecting a loop's results */
	GMT_PHASE_CAST,	  /* says nothing alone: autocast converts weights and inputs alike */
};

/* Memory that a library keeps or borrows for itself. */
struct gmt_workspace {
	const char *name;
	const char *setting;	 /* that controls it */
	bool is_high_water_mark; /* it grows only to the most that one operation has needed */
};

/* With a file, it is for a script's frames, and the function is the whole name or NULL for any.
 * Without, it is part of a native function's name. */
struct gmt_phase_rule {
	const char *file; /* part of the path */
	const char *function;
	enum gmt_phase phase;
	const struct gmt_workspace *workspace;
};

/* How a user of a library on top of the framework would follow our advice. The first row that
 * fits and has the member is used. */
struct gmt_dialect {
	/* What makes it fit: a frame of the failure's stack, or else the model's package, or
	 * with neither, anything. */
	const char *file;
	const char *function;
	const char *model_base;

	const char *batch_setting;
	const char *accumulation_setting;
	const char *checkpointing;
	const char *no_grad;
	const char *move_results;
	const char *half_precision;
	const char *plain_optimizer;
	const char *host_array; /* instead of the framework's */
	bool is_whole;		/* it is another language's, so later rows do not apply */
};

/* A setting that some buffers grow in proportion to, in a framework that takes all of its memory
 * up front. They are those that are made beneath one of the native functions. */
struct gmt_size_setting {
	const char *action;
	const char *words;	  /* continues "cutting" */
	const char *functions[3]; /* parts of their names */
};

/* Any member may be NULL. */
struct gmt_framework {
	const char *pool; /* the name that its adapter gives in a snapshot */
	const char *python_folder;
	const char *const *python_libraries; /* the folders of those on top of it, up to a NULL */
	/* Its compiled code and that of libraries on top, as lists that end with NULL: parts of
	 * paths, and how the names of files and, where it is linked statically, of functions begin.
	 */
	const char *const *native_folders;
	const char *const *native_files;
	const char *const *native_functions;
	bool has_tensors;		     /* rather than buffers */
	const char *host_number;	     /* as host_array, for a single number */
	const struct gmt_phase_rule *phases; /* ends with a zeroed row */
	const struct gmt_dialect *dialects;  /* ends with the row that fits anything */
	const char *host_array;		     /* continues "keeping ... of" */
	bool returns_new_state;	   /* its arrays cannot change, so each step replaces them */
	const char *pinned_maker;  /* part of the name of its allocator of pinned memory */
	const char *pinned_remark; /* why it holds more pinned memory than is in use */
	const char *limit_setting;
	bool collects_at_limit;		/* it runs the collector before it refuses a request */
	const char *on_demand_setting;	/* stops it from taking its pool up front */
	const char *checkpointing_file; /* on the stacks of a model that uses it already */

	/* How the path of the file that loads checkpoints ends, and the fix for one left idle. */
	const char *loader_file;
	const char *loader_fix;

	struct gmt_release releases[3];
	const char *defragment_setting;

	/* From the least to give up to the most, and then a zeroed row. */
	const struct gmt_size_setting *size_settings;
};

#define GMT_FRAMEWORK(id) extern const struct gmt_framework gmt_framework_##id;
#include "analysis/frameworks/frameworks.def"
#undef GMT_FRAMEWORK
