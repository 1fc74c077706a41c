#include "cli/arguments.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"

#define AT(field) offsetof(struct gmt_invocation, field)

enum { MAX_FLAGS = 64, FIRST_CODE = 256 };

/* The flags that are the command's alone. */
static const struct own_flag {
	const char *flag;
	const char *argument;
	const char *help;
	size_t offset;
	unsigned takes;
} own_flags[] = {
	{ "format", "NAME", "text (the default), json, or for a report junit", AT(format),
	  GMT_TAKES_FORMAT },
	{ "output", "FILE", "write there instead of to the terminal", AT(output),
	  GMT_TAKES_FORMAT },
	{ "all", NULL, "every line, process and stack, not just the largest", AT(all),
	  GMT_TAKES_ALL },
	{ "buffers", NULL, "list every live buffer with its address, size, age and stack",
	  AT(buffers), GMT_TAKES_BUFFERS },
	{ "brief", NULL, "print only the verdict", AT(brief), GMT_TAKES_BRIEF },
	{ "all-runs", NULL, "read every run in a folder, not just the latest", AT(all_runs),
	  GMT_TAKES_SELECTION },
	{ "store-names", NULL, "put native names into the snapshots, to outlive a rebuild",
	  AT(store_names), GMT_TAKES_SELECTION },
	{ "interval", "SECONDS", "time between refreshes (1)", AT(interval), GMT_TAKES_WATCHING },
	{ "once", NULL, "print one frame, as happens when there is no terminal", AT(once),
	  GMT_TAKES_WATCHING },
};

struct flag {
	const char *name;
	const char *argument;
	const char *help;
	const struct gmt_option *option;
	const struct own_flag *own;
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

static size_t list_flags(const struct gmt_command *command, struct flag flags[MAX_FLAGS])
{
	size_t count = 0;
	for (const struct own_flag *own = own_flags; own < own_flags + GMT_LENGTH(own_flags); own++)
		if (command->takes & own->takes)
			flags[count++] =
				(struct flag){ own->flag, own->argument, own->help, NULL, own };
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++)
		if (applies(command, option))
			flags[count++] = (struct flag){ option->flag, option->argument,
							option->help, option, NULL };
	return count;
}

void gmt_arguments_print_help(const struct gmt_command *command)
{
	struct flag flags[MAX_FLAGS];
	size_t count = list_flags(command, flags);
	printf("usage: gpumemtrace %s [OPTION...] %s\n\n%s.\n\n", command->name, command->operands,
	       command->summary);
	for (size_t i = 0; i < count; i++) {
		char spelt[64];
		snprintf(spelt, sizeof(spelt), "--%s %s", flags[i].name,
			 flags[i].argument ? flags[i].argument : "");
		printf("  %-22s %s\n", spelt, flags[i].help);
	}
}

static bool apply(const struct flag *flag, const char *value, struct gmt_invocation *invocation,
		  struct gmt_error *error)
{
	struct gmt_error cause;
	if (flag->own && flag->argument)
		*(const char **)((char *)invocation + flag->own->offset) = value;
	else if (flag->own)
		*(bool *)((char *)invocation + flag->own->offset) = true;
	else if (!gmt_options_set(&invocation->options, flag->option, value ? value : "1", &cause))
		return gmt_fail(error, "--%s: %s", flag->name, cause.text);
	else
		/* For the processes that `run` starts. */
		setenv(flag->option->variable, value ? value : "1", 1);
	invocation->has_gate_flag |= flag->option && flag->option->of_gate;
	return true;
}

static bool read_environment(const struct gmt_command *command, struct gmt_options *options,
			     struct gmt_error *error)
{
	gmt_options_init(options);
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++) {
		const char *value = applies(command, option) ? getenv(option->variable) : NULL;
		struct gmt_error cause;
		if (value && *value && !gmt_options_set(options, option, value, &cause))
			return gmt_fail(error, "%s: %s", option->variable, cause.text);
	}
	return true;
}

static bool explain(const struct gmt_command *command, int code, const char *word,
		    struct gmt_error *error)
{
	if (code == ':')
		return gmt_fail(error, "%s needs a value", word);
	if (optopt >= FIRST_CODE)
		return gmt_fail(error, "%s: that option takes no value", word);
	if (optopt)
		return gmt_fail(error, "unknown option -%c; see gpumemtrace %s --help", optopt,
				command->name);
	return gmt_fail(error, "unknown option %s; see gpumemtrace %s --help", word, command->name);
}

/* getopt takes any prefix of a flag, which a later version's new flags would make ambiguous. */
static bool is_spelt_out(const char *word, const char *name)
{
	return strcspn(word + 2, "=") == strlen(name);
}

/* In `--max-peak 2 gb`, the limit would be 2 bytes and the unit a path or a program. */
static bool has_whole_value(const struct flag *flag, const char *value, const char *next,
			    struct gmt_error *error)
{
	char joined[64];
	uint64_t bytes;
	if (!flag->option || flag->option->type != GMT_OPTION_SIZE || !value || !*value || !next ||
	    !isdigit((unsigned char)value[strlen(value) - 1]) || !isalpha((unsigned char)*next) ||
	    (size_t)snprintf(joined, sizeof(joined), "%s %s", value, next) >= sizeof(joined) ||
	    !gmt_size_parse(joined, &bytes, error))
		return true;
	return gmt_fail(error, "--%s: write %s%s with no space, or in quotes", flag->name, value,
			next);
}

static bool take_operands(const struct gmt_command *command, int argc, char **argv,
			  struct gmt_invocation *invocation, struct gmt_error *error)
{
	invocation->operands = argv + optind;
	invocation->operand_count = (size_t)(argc - optind);
	if (invocation->operand_count < command->fewest_operands ||
	    invocation->operand_count > command->most_operands)
		return gmt_fail(error, "too %s arguments; usage: gpumemtrace %s [OPTION...] %s",
				invocation->operand_count < command->fewest_operands ? "few"
										     : "many",
				command->name, command->operands);
	return true;
}

enum gmt_parsed gmt_arguments_parse(const struct gmt_command *command, int argc, char **argv,
				    struct gmt_invocation *invocation, struct gmt_error *error)
{
	struct flag flags[MAX_FLAGS];
	struct option table[MAX_FLAGS + 2] = { { "help", no_argument, NULL, 'h' } };
	size_t count = list_flags(command, flags);
	for (size_t i = 0; i < count; i++)
		table[i + 1] = (struct option){ flags[i].name,
						flags[i].argument ? required_argument : no_argument,
						NULL, FIRST_CODE + (int)i };
	bool valid = read_environment(command, &invocation->options, error);

	/* The flags of a program that is to be run are its own. */
	const char *letters = command->takes & GMT_TAKES_TRACING ? "+:h" : ":h";
	for (int code; valid && (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
		const char *word = argv[optind - (optarg && optarg == argv[optind - 1] ? 2 : 1)];
		if (code == 'h')
			return GMT_PARSED_HELP;
		if (code >= FIRST_CODE && is_spelt_out(word, flags[code - FIRST_CODE].name)) {
			const struct flag *flag = &flags[code - FIRST_CODE];
			valid = has_whole_value(flag, optarg, argv[optind], error) &&
				apply(flag, optarg, invocation, error);
		} else {
			optopt = code >= FIRST_CODE ? 0 : optopt;
			valid = explain(command, code, word, error);
		}
	}
	return valid && take_operands(command, argc, argv, invocation, error) ? GMT_PARSED_FINE
									      : GMT_PARSED_BAD;
}
