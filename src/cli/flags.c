#include "cli/flags.h"

#define AT(field) offsetof(struct gmt_invocation, field)

/* The flags that are the command's alone. */
static const struct own_flag {
	const char *flag;
	const char *argument;
	const char *help;
	size_t offset;
	unsigned takes;
} own_flags[] = {
	{ "format", "NAME", "the output format", AT(format), GMT_TAKES_FORMAT },
	{ "output", "FILE", "write there instead of to the terminal", AT(output),
	  GMT_TAKES_FORMAT },
	{ "all", NULL, "every line, process and stack, not just the largest", AT(all),
	  GMT_TAKES_ALL },
	{ "buffers", NULL, "list every live buffer with its address, size, age and stack",
	  AT(buffers), GMT_TAKES_BUFFERS },
	{ "brief", NULL, "leave out what the run has printed itself", AT(brief), GMT_TAKES_BRIEF },
	{ "all-runs", NULL, "read every run in a folder, not just the latest", AT(all_runs),
	  GMT_TAKES_SELECTION },
	{ "store-names", NULL, "save native symbols in the snapshots, to survive a rebuild",
	  AT(store_names), GMT_TAKES_SELECTION },
	{ "interval", "SECONDS", "time between refreshes (1)", AT(interval), GMT_TAKES_WATCHING },
	{ "once", NULL, "print one frame and exit, the default without a terminal", AT(once),
	  GMT_TAKES_WATCHING },
};

const struct gmt_lone_flag gmt_lone_flags[] = {
	{ "--library", "Print the path of the library, for LD_PRELOAD" },
	{ "--version", "Print the version" },
	{ "--help", "Show this, or after a command, its options and examples" },
	{ 0 },
};

static bool applies(const struct gmt_command *command, const struct gmt_option *option)
{
	if (option->of_gate)
		return command->takes & GMT_TAKES_GATE ||
		       (command->takes & GMT_TAKES_WATCHING &&
			strcmp(option->flag, "suppressions") == 0);
	return command->takes & GMT_TAKES_TRACING ||
	       (command->takes & GMT_TAKES_SELECTION && strcmp(option->flag, "run") == 0);
}

size_t gmt_flags_list(const struct gmt_command *command, struct gmt_flag flags[GMT_MAX_FLAGS])
{
	size_t count = 0;
	for (const struct own_flag *own = own_flags; own < own_flags + GMT_LENGTH(own_flags); own++)
		if (command->takes & own->takes)
			flags[count++] = (struct gmt_flag){ own->flag, own->argument, own->help,
							    NULL,      own->offset,   false };
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++)
		if (applies(command, option))
			flags[count++] = (struct gmt_flag){
				option->flag, option->argument, option->help, option, 0, false
			};
	return count;
}
