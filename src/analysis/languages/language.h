/* What is particular to a language: which code is not the user's, and what its users would type. */
#pragma once

#include "model/snapshot.h"

enum gmt_code_kind {
	GMT_CODE_UNKNOWN,
	GMT_CODE_PACKAGE, /* installed, but it may be the application */
	GMT_CODE_RUNTIME, /* the language's own, or a GPU framework's */
};

/* How likely a frame is to be the user's line, from least to most. */
enum gmt_rank {
	GMT_RANK_NOT_USERS,
	GMT_RANK_NAMELESS_NATIVE,
	GMT_RANK_NAMED_NATIVE,
	GMT_RANK_INSTALLED_SCRIPT,
	GMT_RANK_MAYBE_GENERATED,
	GMT_RANK_FILELESS,
	GMT_RANK_USERS,
};

/* Any member may be NULL. A stack can mix languages, so each is asked about every frame. */
struct gmt_language_rules {
	const char *name; /* as in a snapshot */
	/* The end of the interpreter's path. Its own frames show where its stacks cannot be read.
	 */
	const char *executable;
	const char *const *top_level; /* what it calls code that is in no function */
	bool frees_late;	      /* what is dropped stays allocated until a collection */

	enum gmt_code_kind (*classify)(const char *path);
	/* The highest rank that the frame can have. */
	enum gmt_rank (*limit_rank)(const struct gmt_trace *trace, size_t index);
	/* NULL unless the file is in one of its packages. */
	const char *(*short_path)(struct gmt_arena *arena, const char *path);

	struct {
		const char *growth; /* NULL leaves it to the holder and the framework */
		const char *garbage;
		const char *dropped; /* for garbage that a bounded buffer let go, if that differs */
		const char *uncollected;
		const char *streams; /* where the program makes them without knowing */
		const char *double_free;
	} fixes;
	const char *collect_call; /* to see what is really kept, where frees are late */
	const char *collect_now;  /* to make room, where a failure does not collect by itself */
};

#define GMT_LANGUAGE(id) extern const struct gmt_language_rules gmt_language_##id;
#include "analysis/languages/languages.def"
#undef GMT_LANGUAGE
