#include <stdio.h>

#include "cli/arguments.h"
#include "cli/launch.h"
#include "render/text_style.h"

static const struct gmt_command *const commands[] = {
	&gmt_command_run,  &gmt_command_report, &gmt_command_check,
	&gmt_command_diff, &gmt_command_dump,	&gmt_command_top,
};

int gmt_refuse(const struct gmt_error *error)
{
	gmt_log("%s", error->text);
	return GMT_STATUS_BAD_INPUT;
}

static void print_help(FILE *stream)
{
	fputs("usage: gpumemtrace COMMAND [OPTION...] ...\n\n"
	      "Says where a CUDA program's GPU memory is, and whether it is a leak.\n\n",
	      stream);
	for (size_t i = 0; i < GMT_LENGTH(commands); i++)
		fprintf(stream, "  %-7s %-14s %s\n", commands[i]->name, commands[i]->operands,
			commands[i]->summary);
	fputs("\nA PATH is a snapshot, or a folder of them, which means its latest run.\n"
	      "Exit status: 0 fine, 23 a failing finding, 3 nothing traced or incomplete, 2 bad input.\n"
	      "More: gpumemtrace COMMAND --help, and man gpumemtrace.\n",
	      stream);
}

static int dispatch(const struct gmt_command *command, int argc, char **argv)
{
	struct gmt_invocation invocation = { 0 };
	struct gmt_error error;
	enum gmt_parsed parsed = gmt_arguments_parse(command, argc, argv, &invocation, &error);
	if (parsed == GMT_PARSED_BAD)
		return gmt_refuse(&error);
	if (parsed == GMT_PARSED_FINE)
		return command->run(&invocation);
	gmt_arguments_print_help(command);
	return GMT_STATUS_FINE;
}

static int print_library(void)
{
	struct gmt_arena arena = { 0 };
	struct gmt_error error;
	char path[PATH_MAX];
	if (!gmt_launch_find_library(&arena, path, &error))
		return gmt_refuse(&error);
	puts(path);
	return GMT_STATUS_FINE;
}

int main(int argc, char **argv)
{
	gmt_style_init();
	if (argc < 2) {
		print_help(stderr);
		return GMT_STATUS_BAD_INPUT;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0) {
		print_help(stdout);
		return GMT_STATUS_FINE;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("gpumemtrace " GMT_VERSION);
		return GMT_STATUS_FINE;
	}
	if (strcmp(argv[1], "--library") == 0)
		return print_library();
	for (size_t i = 0; i < GMT_LENGTH(commands); i++)
		if (strcmp(argv[1], commands[i]->name) == 0)
			return dispatch(commands[i], argc - 1, argv + 1);
	gmt_log("unknown %s %s; see gpumemtrace --help", argv[1][0] == '-' ? "option" : "command",
		argv[1]);
	return GMT_STATUS_BAD_INPUT;
}
