/* Each subcommand's flags: the command's own, and those that stand for the library's variables. */
#pragma once

#include "cli/common/commands.h"

enum { GMT_MAX_FLAGS = 64 };

struct gmt_flag {
	const char *name;
	const char *argument; /* NULL for a switch */
	const char *help;
	const struct gmt_option *option; /* NULL for the command's own */
	size_t offset;			 /* of those, in struct gmt_invocation */
	bool was_given;
};

size_t gmt_flags_list(const struct gmt_command *command, struct gmt_flag flags[GMT_MAX_FLAGS]);

/* Those that come in place of a subcommand. Ends with a zeroed row. */
extern const struct gmt_lone_flag {
	const char *name;
	const char *help;
} gmt_lone_flags[];
