#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/common/launch.h"
#include "cli/completion.h"
#include "cli/doctor/checkup.h"
#include "cli/doctor/trial.h"
#include "cli/help.h"
#include "model/roll.h"
#include "render/text/style.h"

static int printed(int cause)
{
	if (cause)
		gmt_log("cannot write to standard output: %s", strerror(cause));
	return cause ? GMT_STATUS_BAD_INPUT : GMT_STATUS_FINE;
}

static int print_line(const char *text)
{
	return printed(puts(text) < 0 || fflush(stdout) != 0 ? errno : 0);
}

static int print_library(void)
{
	struct gmt_arena arena = { 0 };
	struct gmt_error error;
	char path[PATH_MAX];
	return gmt_launch_find_library(&arena, path, &error) ? print_line(path)
							     : gmt_refuse(&error);
}

static int dispatch(const struct gmt_entry *entry, int argc, char **argv)
{
	struct gmt_invocation invocation = { 0 };
	struct gmt_error error;
	enum gmt_parsed parsed =
		gmt_arguments_parse(entry->command, argc, argv, &invocation, &error);
	if (parsed == GMT_PARSED_BAD)
		return gmt_refuse(&error);
	if (parsed == GMT_PARSED_FINE)
		return entry->command->run(&invocation);
	return printed(gmt_help_print(entry, STDOUT_FILENO));
}

static int answer_keeper(char **argv)
{
	struct gmt_invocation invocation = { 0 };
	struct gmt_error error;
	if (gmt_arguments_parse(&gmt_command_check, 1, argv, &invocation, &error) == GMT_PARSED_BAD)
		return gmt_refuse(&error);
	return gmt_check_for_keeper(&invocation, argv + 2);
}

static int refuse_command(const char *word)
{
	struct gmt_arena arena = { 0 };
	const struct gmt_entry *near = gmt_entries;
	while (near->command && !gmt_help_is_near(word, strlen(word), near->command->name))
		near++;
	if (gmt_checkup_find_program(&arena, word))
		gmt_log("unknown command %s; to trace it, use gpumemtrace run -- %s ...", word,
			word);
	else if (near->command)
		gmt_log("unknown command %s; did you mean %s? See gpumemtrace --help", word,
			near->command->name);
	else
		gmt_log("unknown %s %s; see gpumemtrace --help",
			word[0] == '-' ? "option" : "command", word);
	return GMT_STATUS_BAD_INPUT;
}

int main(int argc, char **argv)
{
	gmt_style_init();
	if (argc < 2) {
		gmt_help_print(NULL, STDERR_FILENO);
		return GMT_STATUS_BAD_INPUT;
	}
	const char *word = argv[1];
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
		return printed(
			gmt_help_print(argc > 2 ? gmt_help_find(argv[2]) : NULL, STDOUT_FILENO));
	if (strcmp(word, "--version") == 0)
		return print_line("gpumemtrace " GMT_VERSION);
	if (strcmp(word, "--library") == 0)
		return print_library();
	if (strcmp(word, GMT_COMPLETE_FLAG) == 0)
		return gmt_complete(argc - 2, argv + 2);
	if (strcmp(word, GMT_TRIAL_FLAG) == 0 && argc == 3)
		return gmt_trial_run(argv[2]);
	if (strcmp(word, GMT_KEEPER_FLAG) == 0 && argc == 6)
		return answer_keeper(argv);
	const struct gmt_entry *entry = gmt_help_find(word);
	return entry ? dispatch(entry, argc - 1, argv + 1) : refuse_command(word);
}
