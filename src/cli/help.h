/* The table of subcommands, and what --help says of them. */
#pragma once

#include "cli/common/commands.h"

/* What an operand is, for completion. */
enum gmt_operand {
	GMT_OPERAND_FILE,
	GMT_OPERAND_COMMAND,
	GMT_OPERAND_PID,
	GMT_OPERAND_SHELL,
};

struct gmt_entry {
	const struct gmt_command *command;
	enum gmt_operand operand;
	const char *remarks;
	struct {
		const char *arguments;
		const char *purpose;
	} examples[4];
};

/* Ends with a zeroed row. */
extern const struct gmt_entry gmt_entries[];

/* NULL if there is none of that name. */
const struct gmt_entry *gmt_help_find(const char *name);

/* For NULL, the overview. Returns 0 or the errno of writing. */
int gmt_help_print(const struct gmt_entry *entry, int fd);

/* Whether one is the other with a slip or two of the fingers, or the start of it. */
bool gmt_help_is_near(const char *typed, size_t length, const char *name);
