/* Suppressions in LeakSanitizer's syntax: one `leak:PATTERN` on each line. */
#pragma once

#include "base/log.h"
#include "model/snapshot.h"

struct gmt_suppression {
	const char *pattern;
	size_t line;
	uint64_t used_count;
	uint64_t used_bytes;
};

struct gmt_suppressions {
	struct gmt_suppression *items;
	size_t count;
};

/* `text` has a NUL after its `length` bytes. The error names the path and the line. */
bool gmt_suppress_parse(struct gmt_arena *arena, const char *path, const char *text, size_t length,
			struct gmt_suppressions *suppressions, struct gmt_error *error);

/* A pattern matches anywhere in the text. `*` is any run of characters, and `^` and `$` tie it to
 * the start and the end. */
bool gmt_suppress_matches(const char *pattern, const char *text);

/* The first that matches the path to a holder, which may be NULL. NULL if none does. */
struct gmt_suppression *gmt_suppress_find_holder(const struct gmt_suppressions *suppressions,
						 const char *held_by);

/* The first that matches a function, file, file:line or module anywhere in the stack, or that is
 * one of its locations as a report writes them. NULL if none does. */
struct gmt_suppression *gmt_suppress_find(const struct gmt_suppressions *suppressions,
					  const struct gmt_snapshot *snapshot, uint32_t stack);
