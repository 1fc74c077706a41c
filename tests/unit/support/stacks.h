/* Snapshots that hold one stack and nothing else. */
#pragma once

#include "model/snapshot.h"

/* The locations go innermost first. The stack's index is STACK_TOP. */
#define STACK(...) \
	snapshot_of((struct gmt_location[]){ __VA_ARGS__ }, \
		    GMT_LENGTH(((struct gmt_location[]){ __VA_ARGS__ })))
struct gmt_snapshot *snapshot_of(const struct gmt_location *locations, size_t count);

enum { STACK_TOP = 0 };

static inline struct gmt_location script(const char *file, uint32_t line, const char *function)
{
	return (struct gmt_location){ .function = function, .file = file, .line = line };
}

/* `file` is NULL where there is no debug information. */
static inline struct gmt_location native(const char *module, const char *function, const char *file,
					 uint32_t line)
{
	return (struct gmt_location){
		.function = function, .file = file, .line = line, .module = module, .offset = 0x1234
	};
}
