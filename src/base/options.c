#include "base/options.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/units.h"

#define AT(field) offsetof(struct gmt_options, field)

enum { MAX_SECONDS = 1000000 };

const char *const gmt_source_names[] = { "kernel", "nvml", "free-memory", "calls", NULL };
static const char *const unwinder_names[] = { "auto", "libgcc", NULL };

/* clang-format off */
const struct gmt_option gmt_option_table[] = {
	{ "dir", "GPUMEMTRACE_DIR", "DIR", "where snapshots go (gpumemtrace-out)",
	  AT(dir), NULL, GMT_OPTION_PATH, false },
	{ "quiet", "GPUMEMTRACE_QUIET", NULL, "print no report at exit",
	  AT(quiet), NULL, GMT_OPTION_SWITCH, false },
	{ "signal", "GPUMEMTRACE_SIGNAL", "NAME", "the signal that asks for a report, or none (USR1)",
	  AT(signal), NULL, GMT_OPTION_SIGNAL, false },
	{ "checkpoint", "GPUMEMTRACE_CHECKPOINT", "SECONDS", "longest time between checkpoints; 0 for none (30)",
	  AT(checkpoint_s), NULL, GMT_OPTION_SECONDS, false },
	{ "prometheus", "GPUMEMTRACE_PROMETHEUS", "DIR", "keep a Prometheus text file for each process there",
	  AT(prometheus), NULL, GMT_OPTION_PATH, false },
	{ "holders", "GPUMEMTRACE_HOLDERS", "SECONDS", "time to look for what holds a leak; 0 for none (3)",
	  AT(holders_s), NULL, GMT_OPTION_SECONDS, false },
	{ "run", "GPUMEMTRACE_RUN", "NAME", "processes with the same name are one run",
	  AT(run), NULL, GMT_OPTION_TEXT, false },
	{ "source", "GPUMEMTRACE_SOURCE", "NAME", "best source of totals: kernel, nvml, free-memory, calls",
	  AT(source), gmt_source_names, GMT_OPTION_CHOICE, false },
	{ "unwinder", "GPUMEMTRACE_UNWINDER", "NAME", "auto (libunwind if it is installed) or libgcc",
	  AT(unwinder), unwinder_names, GMT_OPTION_CHOICE, false },
	{ "command", "GPUMEMTRACE_COMMAND", "FILE", "the gpumemtrace command that the library runs",
	  AT(command), NULL, GMT_OPTION_PATH, false },
	{ "check", "GPUMEMTRACE_CHECK", NULL, "let the gate decide the exit status",
	  AT(check), NULL, GMT_OPTION_SWITCH, false },
	{ "suppressions", "GPUMEMTRACE_SUPPRESSIONS", "FILE", "findings to ignore, in LeakSanitizer's syntax",
	  AT(suppressions), NULL, GMT_OPTION_PATH, true },
	{ "max-growth", "GPUMEMTRACE_MAX_GROWTH", "SIZE", "allow each process this much growth in all",
	  AT(max_growth_bytes), NULL, GMT_OPTION_SIZE, true },
	{ "max-peak", "GPUMEMTRACE_MAX_PEAK", "SIZE", "fail if a process ever used more of a GPU",
	  AT(max_peak_bytes), NULL, GMT_OPTION_SIZE, true },
	{ "max-live", "GPUMEMTRACE_MAX_LIVE", "SIZE", "fail if its live memory was ever larger",
	  AT(max_live_bytes), NULL, GMT_OPTION_SIZE, true },
	{ "max-context", "GPUMEMTRACE_MAX_CONTEXT", "SIZE", "fail if its context overhead was ever larger",
	  AT(max_context_bytes), NULL, GMT_OPTION_SIZE, true },
	{ "fail-on", "GPUMEMTRACE_FAIL_ON", "KIND", "also fail on this, such as idle, doubt or out-of-memory",
	  AT(fail_on), NULL, GMT_OPTION_LIST, true },
	{ "baseline", "GPUMEMTRACE_BASELINE", "PATH", "fail only for what is worse than in this earlier run",
	  AT(baseline), NULL, GMT_OPTION_PATH, true },
	{ "junit", "GPUMEMTRACE_JUNIT", "FILE", "also write the verdict as JUnit XML",
	  AT(junit), NULL, GMT_OPTION_PATH, true },
	{ 0 },
};
/* clang-format on */

void gmt_options_init(struct gmt_options *options)
{
	*options = (struct gmt_options){
		.dir = "gpumemtrace-out",
		.signal = SIGUSR1,
		.checkpoint_s = 30,
		.holders_s = 3,
		.max_growth_bytes = GMT_NO_LIMIT,
		.max_peak_bytes = GMT_NO_LIMIT,
		.max_live_bytes = GMT_NO_LIMIT,
		.max_context_bytes = GMT_NO_LIMIT,
	};
}

static int find_word(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (strcasecmp(words[i], word) == 0)
			return i;
	return -1;
}

static bool parse_whole(const char *text, uint32_t largest, uint32_t *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);
	if (*text < '0' || *text > '9' || *end || value > largest)
		return false;
	*number = (uint32_t)value;
	return true;
}

static bool parse_switch(const char *text, bool *value, struct gmt_error *error)
{
	static const char *const words[] = { "0",  "1",	    "no",   "yes", "off",
					     "on", "false", "true", NULL };
	int found = find_word(words, text);
	if (found < 0)
		return gmt_fail(error, "'%s' is neither 1 nor 0", text);
	*value = found % 2;
	return true;
}

/* Signals that end or stop a process for a reason of their own are not on offer. */
static bool parse_signal(const char *text, int *signal, struct gmt_error *error)
{
	static const char *const names[] = { "none", "USR1", "USR2",  "HUP",
					     "QUIT", "URG",  "WINCH", NULL };
	static const int numbers[] = { 0, SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGURG, SIGWINCH };
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	int found = find_word(names, name);
	uint32_t number = GMT_NONE;
	if (found >= 0)
		number = (uint32_t)numbers[found];
	else if (strcasecmp(name, "RTMIN") == 0)
		number = (uint32_t)SIGRTMIN;
	else if (strncasecmp(name, "RTMIN+", 6) == 0 && parse_whole(name + 6, NSIG, &number))
		number += (uint32_t)SIGRTMIN;
	else
		parse_whole(text, NSIG, &number);

	bool offered = number >= (uint32_t)SIGRTMIN && number <= (uint32_t)SIGRTMAX;
	for (size_t i = 0; i < GMT_LENGTH(numbers); i++)
		offered |= number == (uint32_t)numbers[i];
	if (!offered)
		return gmt_fail(error,
				"'%s' is not one of USR1, USR2, HUP, QUIT, URG, WINCH, "
				"RTMIN+N and none",
				text);
	*signal = (int)number;
	return true;
}

static bool parse_choice(const char *text, const char *const *choices, uint32_t *choice,
			 struct gmt_error *error)
{
	int found = find_word(choices, text);
	if (found >= 0) {
		*choice = (uint32_t)found;
		return true;
	}
	gmt_fail(error, "'%.200s' is not one of", text);
	for (size_t i = 0; choices[i]; i++) {
		size_t used = strlen(error->text);
		snprintf(error->text + used, sizeof(error->text) - used, "%s %s", i ? "," : "",
			 choices[i]);
	}
	return false;
}

const char **gmt_options_text(struct gmt_options *options, const struct gmt_option *option)
{
	return (const char **)((char *)options + option->offset);
}

bool gmt_options_set(struct gmt_options *options, const struct gmt_option *option,
		     const char *value, struct gmt_error *error)
{
	void *field = (char *)options + option->offset;
	switch (option->type) {
	case GMT_OPTION_TEXT:
	case GMT_OPTION_LIST:
	case GMT_OPTION_PATH:
		if (!*value)
			return gmt_fail(error, "the value is empty");
		*gmt_options_text(options, option) = value;
		return true;
	case GMT_OPTION_SWITCH:
		return parse_switch(value, field, error);
	case GMT_OPTION_SECONDS:
		return parse_whole(value, MAX_SECONDS, field) ||
		       gmt_fail(error, "'%s' is not a whole number of seconds", value);
	case GMT_OPTION_SIZE:
		return gmt_size_parse(value, field, error);
	case GMT_OPTION_SIGNAL:
		return parse_signal(value, field, error);
	case GMT_OPTION_CHOICE:
		return parse_choice(value, option->choices, field, error);
	}
	return false;
}

bool gmt_options_read_environment(struct gmt_options *options, struct gmt_error *error)
{
	bool valid = true;
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++) {
		const char *value = getenv(option->variable);
		struct gmt_error cause;
		if (value && *value && !gmt_options_set(options, option, value, &cause) && valid)
			valid = gmt_fail(error, "%s: %s", option->variable, cause.text);
	}
	return valid;
}
