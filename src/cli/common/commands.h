/* The subcommands, and what their command line comes to. */
#pragma once

#include "base/arena.h"
#include "base/log.h"
#include "base/options.h"
#include "base/status.h"

/* Which flags a subcommand takes. */
enum gmt_takes {
	GMT_TAKES_TRACING = 1 << 0, /* the library's options */
	GMT_TAKES_GATE = 1 << 1,
	GMT_TAKES_SELECTION = 1 << 2,
	GMT_TAKES_FORMAT = 1 << 3,
	GMT_TAKES_BUFFERS = 1 << 4,
	GMT_TAKES_ALL = 1 << 5,
	GMT_TAKES_BRIEF = 1 << 6,
	GMT_TAKES_WATCHING = 1 << 7,
	GMT_TAKES_COMMAND = 1 << 8, /* whose flags are its own; so does one that takes TRACING */
};

struct gmt_invocation {
	struct gmt_arena arena;
	struct gmt_options options;
	bool has_gate_flag;

	const char *format;
	const char *output;
	const char *interval;
	bool once;
	bool all_runs;
	bool store_names;
	bool buffers;
	bool all;
	bool brief;

	const struct gmt_own_run *own_run; /* stands in for the paths, or is NULL */
	size_t earlier_count; /* processes of earlier runs in the folders that were read */

	char **operands; /* ends with NULL */
	size_t operand_count;
};

struct gmt_command {
	const char *name;
	const char *operands;
	const char *summary;
	unsigned takes;
	size_t fewest_operands;
	size_t most_operands;
	int (*run)(struct gmt_invocation *invocation);
};

extern const struct gmt_command gmt_command_run, gmt_command_report, gmt_command_check,
	gmt_command_diff, gmt_command_dump, gmt_command_top, gmt_command_doctor,
	gmt_command_completion;

/* The verdict for the outermost process under GPUMEMTRACE_CHECK. Its arguments are that of
 * GMT_KEEPER_FLAG, the run's name, its folder and its command. */
int gmt_check_for_keeper(struct gmt_invocation *invocation, char *const arguments[4]);

/* Prints the error and returns the status for bad input. */
static inline int gmt_refuse(const struct gmt_error *error)
{
	gmt_log("%s", error->text);
	return GMT_STATUS_BAD_INPUT;
}
