#include "cli/completion.h"

#include <unistd.h>

#include "analysis/gate.h"
#include "base/file.h"
#include "cli/common/jobs.h"
#include "cli/common/running.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "render/common/words.h"

extern const char gmt_completion_bash[], gmt_completion_zsh[], gmt_completion_fish[];

static const struct {
	const char *name;
	const char *script;
} shells[] = {
	{ "bash", gmt_completion_bash },
	{ "zsh", gmt_completion_zsh },
	{ "fish", gmt_completion_fish },
};

struct offer {
	struct gmt_arena arena;
	struct gmt_out out;
	const char *typed;
};

static void offer_word(struct offer *offer, const char *word, const char *description)
{
	if (!gmt_starts_with(word, offer->typed))
		return;
	gmt_out_raw(&offer->out, word);
	gmt_out_raw(&offer->out, "\t");
	gmt_out_line(&offer->out, "%s", description);
}

static void offer_commands(struct offer *offer)
{
	gmt_out_raw(&offer->out, "words\n");
	for (const struct gmt_entry *entry = gmt_entries; entry->command; entry++)
		offer_word(offer, entry->command->name, entry->command->summary);
	for (const struct gmt_lone_flag *flag = gmt_lone_flags; flag->name && *offer->typed; flag++)
		offer_word(offer, flag->name, flag->help);
}

/* The list so far is kept in front of each. */
static void offer_kinds(struct offer *offer)
{
	const char *comma = strrchr(offer->typed, ',');
	int kept = comma ? (int)(comma + 1 - offer->typed) : 0;
	const char *name;
	for (size_t i = 0; (name = gmt_gate_fail_on_name(i)); i++)
		offer_word(offer,
			   gmt_arena_printf(&offer->arena, "%.*s%s", kept, offer->typed, name), "");
}

static void offer_value(struct offer *offer, const struct gmt_command *command,
			const struct gmt_flag *flag)
{
	static const char *const signals[] = { "USR1",	"USR2",	 "HUP",	 "QUIT", "URG",
					       "WINCH", "RTMIN", "none", NULL };
	const struct gmt_option *option = flag->option;
	const char *const *choices = option ? option->choices : NULL;
	const char *name;
	if (option ? option->type == GMT_OPTION_PATH : gmt_same_text(flag->argument, "FILE")) {
		gmt_out_raw(&offer->out, "files\n");
		return;
	}
	gmt_out_raw(&offer->out, "words\n");
	if (strcmp(flag->name, "fail-on") == 0)
		offer_kinds(offer);
	for (choices = option && option->type == GMT_OPTION_SIGNAL ? signals : choices;
	     choices && *choices; choices++)
		offer_word(offer, *choices, "");
	for (size_t i = 0; strcmp(flag->name, "format") == 0 &&
			   (name = gmt_jobs_format_name(i, command == &gmt_command_diff));
	     i++)
		offer_word(offer, name, "");
}

static void offer_processes(struct offer *offer)
{
	struct gmt_running_list processes = gmt_running_find(&offer->arena, 0, NULL);
	GMT_EACH(process, processes) {
		char command[1024] = "";
		ssize_t length = gmt_file_read_start(
			gmt_arena_printf(&offer->arena, "/proc/%ld/cmdline", process->pid), command,
			sizeof(command));
		for (ssize_t i = 0; i < length; i++)
			if (!command[i])
				command[i] = ' ';
		offer_word(offer, gmt_arena_printf(&offer->arena, "%ld", process->pid),
			   gmt_words_command(&offer->arena, command));
	}
}

static void offer_operand(struct offer *offer, enum gmt_operand operand)
{
	gmt_out_raw(&offer->out, operand == GMT_OPERAND_FILE ? "files\n" : "words\n");
	if (operand == GMT_OPERAND_PID)
		offer_processes(offer);
	for (size_t i = 0; operand == GMT_OPERAND_SHELL && i < GMT_LENGTH(shells); i++)
		offer_word(offer, shells[i].name, "");
}

/* The one that the word names, if it takes a value. */
static const struct gmt_flag *find_flag(const struct gmt_flag *flags, size_t count,
					const char *word)
{
	for (size_t i = 0; i < count && gmt_starts_with(word, "--"); i++)
		if (flags[i].argument && gmt_starts_with(word + 2, flags[i].name) &&
		    strcspn(word + 2, "=") == strlen(flags[i].name))
			return &flags[i];
	return NULL;
}

static void offer_argument(struct offer *offer, const struct gmt_entry *entry, int last,
			   char **words)
{
	struct gmt_flag flags[GMT_MAX_FLAGS];
	size_t count = gmt_flags_list(entry->command, flags);
	const struct gmt_flag *pending = NULL;
	bool has_flags = true;
	int at = 1;
	/* bash makes a word of each "=". */
	for (; at < last && has_flags; at++) {
		if (pending)
			pending = strcmp(words[at], "=") == 0 ? pending : NULL;
		else if (strcmp(words[at], "--") == 0)
			has_flags = false;
		else if (words[at][0] == '-')
			pending =
				strchr(words[at], '=') ? NULL : find_flag(flags, count, words[at]);
		else if (entry->operand == GMT_OPERAND_COMMAND)
			break;
	}
	bool is_flag = has_flags && !pending && at == last && offer->typed[0] == '-';
	const char *equals = strchr(offer->typed, '=');
	if (is_flag && equals)
		pending = find_flag(flags, count, offer->typed);

	if (pending) {
		offer->typed = is_flag || equals == offer->typed ? equals + 1 : offer->typed;
		offer_value(offer, entry->command, pending);
	} else if (is_flag) {
		gmt_out_raw(&offer->out, "words\n");
		offer_word(offer, "--help", "show the options and examples");
		for (size_t i = 0; i < count; i++)
			offer_word(offer, gmt_arena_printf(&offer->arena, "--%s", flags[i].name),
				   flags[i].help);
	} else if (entry->operand == GMT_OPERAND_COMMAND) {
		gmt_out_line(&offer->out, "command %d", at + 1);
	} else {
		offer_operand(offer, entry->operand);
	}
}

int gmt_complete(int count, char **words)
{
	struct offer offer = { .typed = count ? words[count - 1] : "" };
	const struct gmt_entry *entry = count > 1 ? gmt_help_find(words[0]) : NULL;
	gmt_out_init(&offer.out, STDOUT_FILENO);
	if (entry)
		offer_argument(&offer, entry, count - 1, words);
	else if (count <= 1 || (count == 2 && strcmp(words[0], "help") == 0))
		offer_commands(&offer);
	gmt_out_flush(&offer.out);
	return GMT_STATUS_FINE;
}

static int print_script(struct gmt_invocation *invocation)
{
	struct gmt_error error;
	struct gmt_out out;
	gmt_fail(&error, "there is no completion for '%s', only for bash, zsh and fish",
		 invocation->operands[0]);
	for (size_t i = 0; i < GMT_LENGTH(shells); i++) {
		if (strcmp(shells[i].name, gmt_basename(invocation->operands[0])) != 0)
			continue;
		gmt_out_init(&out, STDOUT_FILENO);
		gmt_out_raw(&out, shells[i].script);
		if (gmt_out_flush(&out) == 0)
			return GMT_STATUS_FINE;
		gmt_fail(&error, "cannot write the script: %s", strerror(out.error));
	}
	return gmt_refuse(&error);
}

const struct gmt_command gmt_command_completion = {
	.name = "completion",
	.operands = "SHELL",
	.summary = "Print a script that makes Tab complete this command",
	.fewest_operands = 1,
	.most_operands = 1,
	.run = print_script,
};
