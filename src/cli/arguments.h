#pragma once

#include "cli/common/commands.h"

enum gmt_parsed { GMT_PARSED_FINE, GMT_PARSED_HELP, GMT_PARSED_BAD };

/* `argv[0]` is the subcommand's name. The variables apply first, and flags override them. */
enum gmt_parsed gmt_arguments_parse(const struct gmt_command *command, int argc, char **argv,
				    struct gmt_invocation *invocation, struct gmt_error *error);
