#include "cli/arguments.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "cli/flags.h"
#include "cli/help.h"

enum { FIRST_CODE = 256 };

static bool apply(struct gmt_flag *flag, const char *value, struct gmt_invocation *invocation,
		  struct gmt_error *error)
{
	struct gmt_error cause;
	if (flag->was_given && flag->option && flag->option->type == GMT_OPTION_LIST)
		value = gmt_arena_printf(&invocation->arena, "%s,%s",
					 *gmt_options_text(&invocation->options, flag->option),
					 value);
	flag->was_given = true;
	if (!flag->option && flag->argument)
		*(const char **)((char *)invocation + flag->offset) = value;
	else if (!flag->option)
		*(bool *)((char *)invocation + flag->offset) = true;
	else if (!gmt_options_set(&invocation->options, flag->option, value ? value : "1", &cause))
		return gmt_fail(error, "--%s: %s", flag->name, cause.text);
	else
		/* For the processes that `run` starts. */
		setenv(flag->option->variable, value ? value : "1", 1);
	invocation->has_gate_flag |= flag->option && flag->option->of_gate;
	return true;
}

static bool read_environment(const struct gmt_flag *flags, size_t count,
			     struct gmt_options *options, struct gmt_error *error)
{
	gmt_options_init(options);
	for (size_t i = 0; i < count; i++) {
		const struct gmt_option *option = flags[i].option;
		const char *value = option ? getenv(option->variable) : NULL;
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
	struct gmt_flag flags[GMT_MAX_FLAGS];
	size_t count = gmt_flags_list(command, flags);
	for (size_t i = 0; i < count; i++)
		if (gmt_help_is_near(word + 2, strcspn(word + 2, "="), flags[i].name))
			return gmt_fail(
				error,
				"unknown option %s; did you mean --%s? See gpumemtrace %s --help",
				word, flags[i].name, command->name);
	return gmt_fail(error, "unknown option %s; see gpumemtrace %s --help", word, command->name);
}

/* getopt takes any prefix of a flag, which a later version's new flags would make ambiguous. */
static bool is_spelt_out(const char *word, const char *name)
{
	return strcspn(word + 2, "=") == strlen(name);
}

/* In `--max-peak 2 gb`, the limit would be 2 bytes and the unit a path or a program. */
static bool has_whole_value(const struct gmt_flag *flag, const char *value, const char *next,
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
	struct gmt_flag flags[GMT_MAX_FLAGS];
	struct option table[GMT_MAX_FLAGS + 2] = { { "help", no_argument, NULL, 'h' } };
	size_t count = gmt_flags_list(command, flags);
	for (size_t i = 0; i < count; i++)
		table[i + 1] = (struct option){ flags[i].name,
						flags[i].argument ? required_argument : no_argument,
						NULL, FIRST_CODE + (int)i };
	bool valid = read_environment(flags, count, &invocation->options, error);

	/* The flags of a program that is to be run are its own. */
	const char *letters =
		command->takes & (GMT_TAKES_TRACING | GMT_TAKES_COMMAND) ? "+:h" : ":h";
	for (int code; valid && (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
		const char *word = argv[optind - (optarg && optarg == argv[optind - 1] ? 2 : 1)];
		if (code == 'h')
			return GMT_PARSED_HELP;
		if (code >= FIRST_CODE && is_spelt_out(word, flags[code - FIRST_CODE].name)) {
			struct gmt_flag *flag = &flags[code - FIRST_CODE];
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
