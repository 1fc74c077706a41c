#include "cli/help.h"

#include "cli/common/jobs.h"
#include "cli/flags.h"
#include "render/text/wrap.h"

#define ON_PATHS "A PATH is a snapshot, or a folder of them, which means its latest run."
#define ON_DEFAULT ON_PATHS " The default is gpumemtrace-out."

enum { FLAG_COLUMNS = 24, COMMAND_COLUMNS = 14, MAX_NAME_BYTES = 32 };

/* clang-format off */
const struct gmt_entry gmt_entries[] = {
	{ &gmt_command_run, GMT_OPERAND_COMMAND,
	  "The report goes to standard error, and the exit status is the command's own. Each option of the gate implies --check.",
	  { { "run -- python train.py", "see where the memory is, and whether it leaks" },
	    { "run --check --max-peak 20G -- pytest", "fail on a leak, or above 20 GiB" },
	    { "run -- torchrun --nproc-per-node 8 train.py", "get one report for all ranks" } } },
	{ &gmt_command_report, GMT_OPERAND_FILE, ON_DEFAULT,
	  { { "report --all", "see every line and stack of the latest run" },
	    { "report --output report.html", "get a page with a timeline and a flame graph" },
	    { "report --buffers", "list everything that is on the GPU" } } },
	{ &gmt_command_check, GMT_OPERAND_FILE,
	  ON_DEFAULT " The exit status is 3 if nothing was traced or the trace is incomplete.",
	  { { "check --junit gpu-memory.xml", "gate the latest run in CI" },
	    { "check --baseline main-out", "fail only for what is worse than in an earlier run" },
	    { "check --suppressions known-leaks.txt", "accept what matches lines such as leak:load_weights" } } },
	{ &gmt_command_diff, GMT_OPERAND_FILE, ON_PATHS,
	  { { "diff before-out after-out", "compare two runs, each traced with its own --dir" } } },
	{ &gmt_command_dump, GMT_OPERAND_PID,
	  "It writes a snapshot and prints its report. No signal is sent, and the process goes on.",
	  { { "dump 4121", "find what holds a leak while it is still held" } } },
	{ &gmt_command_top, GMT_OPERAND_PID,
	  "With a PID, only that process and those under it. Keys: up and down choose a process, d takes a dump, q quits.",
	  { { "top", "watch every traced process of yours" },
	    { "top --once", "print one frame, for example into a log" } } },
	{ &gmt_command_doctor, GMT_OPERAND_COMMAND,
	  "It traces a small program of its own on the GPU with the most room. COMMAND is looked at, not run. The exit status is 3 if there is a problem.",
	  { { "doctor", "check this machine" },
	    { "doctor -- ./launch.sh", "see whether tracing would reach a command" },
	    { "doctor 4121", "see why a running process is not traced" },
	    { "doctor gpumemtrace-out", "see what is missing from a run" } } },
	{ &gmt_command_completion, GMT_OPERAND_SHELL, "SHELL is bash, zsh or fish.",
	  { { "completion bash >>~/.bashrc", "complete in bash from now on" },
	    { "completion zsh >>~/.zshrc", "in zsh, once compinit has run" },
	    { "completion fish >>~/.config/fish/config.fish", "in fish" } } },
	{ 0 },
};
/* clang-format on */

const struct gmt_entry *gmt_help_find(const char *name)
{
	for (const struct gmt_entry *entry = gmt_entries; entry->command; entry++)
		if (strcmp(entry->command->name, name) == 0)
			return entry;
	return NULL;
}

static void write_heading(struct gmt_out *out, const char *text)
{
	gmt_out_raw(out, "\n");
	gmt_style_write(out, GMT_STYLE_STRONG, "%s", text);
	gmt_out_raw(out, "\n");
}

static void write_item(struct gmt_arena *arena, struct gmt_out *out, int columns, const char *name,
		       const char *text)
{
	gmt_text_wrap(out, GMT_STYLE_PLAIN, gmt_arena_printf(arena, "  %-*s ", columns - 3, name),
		      columns, text);
}

static void write_overview(struct gmt_arena *arena, struct gmt_out *out)
{
	gmt_out_raw(
		out,
		"usage: gpumemtrace COMMAND [OPTION...] ...\n\n"
		"Says where a CUDA program's GPU memory is, and whether it is a leak. Start with\n\n"
		"    gpumemtrace run -- python train.py\n");
	write_heading(out, "Commands:");
	for (const struct gmt_entry *entry = gmt_entries; entry->command; entry++)
		write_item(arena, out, COMMAND_COLUMNS, entry->command->name,
			   entry->command->summary);
	write_heading(out, "Options:");
	for (const struct gmt_lone_flag *flag = gmt_lone_flags; flag->name; flag++)
		write_item(arena, out, COMMAND_COLUMNS, flag->name, flag->help);
	gmt_out_raw(
		out,
		"\nExit status: 0 fine, 23 gate failed, 3 untraced or incomplete, 2 bad input.\n"
		"More: gpumemtrace COMMAND --help, and man gpumemtrace.\n");
}

static const char *list_formats(struct gmt_arena *arena, const struct gmt_command *command)
{
	const char *text =
		gmt_arena_printf(arena, "%s (the default)", gmt_jobs_format_name(0, false));
	const char *name;
	for (size_t i = 1; (name = gmt_jobs_format_name(i, command == &gmt_command_diff)); i++)
		text = gmt_arena_printf(arena, "%s, %s", text, name);
	return text;
}

static const char *group_of(const struct gmt_command *command, const struct gmt_flag *flag)
{
	if (!flag->option || command->takes & GMT_TAKES_WATCHING)
		return "Options:";
	if (flag->option->of_gate || strcmp(flag->name, "check") == 0)
		return "The gate:";
	return command->takes & GMT_TAKES_TRACING ? "Tracing:" : "Options:";
}

static void write_flags(struct gmt_arena *arena, struct gmt_out *out,
			const struct gmt_command *command, const char *group)
{
	struct gmt_flag flags[GMT_MAX_FLAGS];
	size_t count = gmt_flags_list(command, flags);
	bool has_heading = false;
	for (const struct gmt_flag *flag = flags; flag < flags + count; flag++) {
		if (strcmp(group_of(command, flag), group) != 0)
			continue;
		if (!has_heading)
			write_heading(out, group);
		has_heading = true;
		write_item(arena, out, FLAG_COLUMNS,
			   gmt_arena_printf(arena, "--%s %s", flag->name,
					    flag->argument ? flag->argument : ""),
			   strcmp(flag->name, "format") == 0 ? list_formats(arena, command)
							     : flag->help);
	}
}

static void write_entry(struct gmt_arena *arena, struct gmt_out *out, const struct gmt_entry *entry)
{
	const struct gmt_command *command = entry->command;
	struct gmt_flag flags[GMT_MAX_FLAGS];
	gmt_out_line(out, "usage: gpumemtrace %s %s%s", command->name,
		     gmt_flags_list(command, flags) ? "[OPTION...] " : "", command->operands);
	gmt_out_raw(out, "\n");
	gmt_text_wrap(out, GMT_STYLE_PLAIN, "", 0,
		      gmt_arena_printf(arena, "%s. %s", command->summary, entry->remarks));
	write_heading(out, "Examples:");
	for (size_t i = 0; i < GMT_LENGTH(entry->examples) && entry->examples[i].arguments; i++) {
		gmt_out_line(out, "  gpumemtrace %s", entry->examples[i].arguments);
		gmt_text_wrap(out, GMT_STYLE_PLAIN, "      ", 6, entry->examples[i].purpose);
	}
	write_flags(arena, out, command, "Options:");
	write_flags(arena, out, command, "The gate:");
	write_flags(arena, out, command, "Tracing:");
	gmt_out_raw(out, "\n");
	gmt_out_line(out, "More: man gpumemtrace-%s", command->name);
}

int gmt_help_print(const struct gmt_entry *entry, int fd)
{
	struct gmt_arena arena = { 0 };
	struct gmt_out out;
	gmt_out_init(&out, fd);
	if (entry)
		write_entry(&arena, &out, entry);
	else
		write_overview(&arena, &out);
	gmt_arena_finish(&arena);
	return gmt_out_flush(&out);
}

bool gmt_help_is_near(const char *typed, size_t length, const char *name)
{
	size_t name_length = strlen(name);
	size_t edits[MAX_NAME_BYTES + 1];
	if (length < 2 || name_length > MAX_NAME_BYTES)
		return false;
	if (strncmp(typed, name, length) == 0)
		return true;
	/* Levenshtein's distance, one row at a time. */
	for (size_t j = 0; j <= name_length; j++)
		edits[j] = j;
	for (size_t i = 1; i <= length; i++) {
		size_t diagonal = edits[0]++;
		for (size_t j = 1; j <= name_length; j++) {
			size_t replaced = diagonal + (typed[i - 1] != name[j - 1]);
			diagonal = edits[j];
			edits[j] = gmt_min(replaced, gmt_min(edits[j], edits[j - 1]) + 1);
		}
	}
	return edits[name_length] <= (name_length > 4 ? 2U : 1U);
}
