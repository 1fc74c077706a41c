#include <ctype.h>
#include <signal.h>
#include <stdlib.h>

#include "base/options.h"
#include "support/text.h"

static struct gmt_options options;
static struct gmt_error error;

static void start_from_defaults(void)
{
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++)
		unsetenv(option->variable);
	gmt_options_init(&options);
}

TestSuite(options, .init = start_from_defaults);

static bool set(const char *flag, const char *value)
{
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++)
		if (strcmp(option->flag, flag) == 0)
			return gmt_options_set(&options, option, value, &error);
	return gmt_fail(&error, "there is no option %s", flag);
}

Test(options, each_variable_is_named_after_its_flag_and_has_its_own_field)
{
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++) {
		char name[64] = "GPUMEMTRACE_";
		for (const char *at = option->flag; *at; at++)
			name[strlen(name)] = (char)(*at == '-' ? '_' : toupper(*at));
		cr_expect_str_eq(option->variable, name);
		for (const struct gmt_option *other = gmt_option_table; other < option; other++)
			cr_expect_neq(other->offset, option->offset, "%s", option->flag);
	}
}

Test(options, switches)
{
	static const char *const words[][2] = {
		{ "1", "0" }, { "yes", "NO" }, { "On", "off" }, { "TRUE", "false" }
	};
	for (size_t i = 0; i < GMT_LENGTH(words); i++) {
		cr_expect(set("check", words[i][0]) && options.check);
		cr_expect(set("check", words[i][1]) && !options.check);
	}
}

Test(options, signals_by_name_or_number)
{
	cr_expect(set("signal", "usr2") && options.signal == SIGUSR2);
	cr_expect(set("signal", "SIGHUP") && options.signal == SIGHUP);
	cr_expect(set("signal", "12") && options.signal == SIGUSR2);
	cr_expect(set("signal", "RTMIN") && options.signal == SIGRTMIN);
	cr_expect(set("signal", "SIGRTMIN+3") && options.signal == SIGRTMIN + 3);
	cr_expect(set("signal", "none") && options.signal == 0);
}

Test(options, bad_value_is_explained_and_changes_nothing)
{
	static const char *const cases[][3] = {
		{ "check", "2", "'2' is neither 1 nor 0" },
		{ "signal", "KILL", "'KILL' is not one of USR1" },
		{ "signal", "11", "'11' is not one of USR1" },
		{ "signal", "RTMIN+40", "is not one of USR1" },
		{ "signal", "RTMIN+", "is not one of USR1" },
		{ "checkpoint", "-1", "'-1' is not a whole number of seconds" },
		{ "checkpoint", "1.5", "is not a whole number of seconds" },
		{ "checkpoint", "4294967297", "is not a whole number of seconds" },
		{ "source", "smi", "'smi' is not one of kernel, nvml, free-memory, calls" },
		{ "max-peak", "lots", "'lots' is not a size" },
		{ "dir", "", "the value is empty" },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++) {
		cr_expect_not(set(cases[i][0], cases[i][1]));
		expect_contains(error.text, cases[i][2]);
	}
	cr_expect(!options.check && options.signal == SIGUSR1 && options.checkpoint_s == 30 &&
		  options.source == GMT_SOURCE_KERNEL && options.max_peak_bytes == GMT_NO_LIMIT);
	cr_expect_str_eq(options.dir, "gpumemtrace-out");
}

Test(options, empty_variable_is_as_good_as_none)
{
	setenv("GPUMEMTRACE_DIR", "", 1);
	setenv("GPUMEMTRACE_SOURCE", "NVML", 1);
	setenv("GPUMEMTRACE_CHECKPOINT", "0", 1);
	cr_assert(gmt_options_read_environment(&options, &error));
	cr_expect_str_eq(options.dir, "gpumemtrace-out");
	cr_expect(options.source == GMT_SOURCE_NVML && options.checkpoint_s == 0);
}

Test(options, first_bad_variable_is_named_and_good_ones_still_apply)
{
	setenv("GPUMEMTRACE_QUIET", "maybe", 1);
	setenv("GPUMEMTRACE_MAX_GROWTH", "much", 1);
	setenv("GPUMEMTRACE_MAX_PEAK", "2 gb", 1);
	cr_assert_not(gmt_options_read_environment(&options, &error));
	cr_expect_str_eq(error.text, "GPUMEMTRACE_QUIET: 'maybe' is neither 1 nor 0");
	cr_expect_eq(options.max_peak_bytes, 2 * GMT_GIB);
}
