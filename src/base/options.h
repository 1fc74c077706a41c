/* Every option, from one table: GPUMEMTRACE_MAX_PEAK for the library is --max-peak for the
 * command. */
#pragma once

#include "base/log.h"

#define GMT_NO_LIMIT UINT64_MAX

enum gmt_unwinder { GMT_UNWINDER_AUTO, GMT_UNWINDER_LIBGCC };

/* Where a GPU's total comes from, best first. */
enum gmt_source { GMT_SOURCE_KERNEL, GMT_SOURCE_NVML, GMT_SOURCE_FREE_MEMORY, GMT_SOURCE_CALLS };
extern const char *const gmt_source_names[];

struct gmt_options {
	const char *dir;
	const char *prometheus;
	const char *run;
	const char *command;
	bool quiet;
	int signal; /* 0 for none */
	uint32_t checkpoint_s;
	uint32_t holders_s;
	uint32_t unwinder; /* enum gmt_unwinder */
	uint32_t source;   /* enum gmt_source */

	bool check;
	const char *suppressions;
	const char *baseline;
	const char *junit;
	const char *fail_on; /* kinds of finding, which the gate looks up */
	uint64_t max_growth_bytes;
	uint64_t max_peak_bytes;
	uint64_t max_live_bytes;
	uint64_t max_context_bytes;
};

enum gmt_option_type {
	GMT_OPTION_TEXT,
	GMT_OPTION_LIST, /* text with commas, to which a repeated flag adds */
	GMT_OPTION_PATH,
	GMT_OPTION_SWITCH,
	GMT_OPTION_SECONDS,
	GMT_OPTION_SIZE,
	GMT_OPTION_SIGNAL,
	GMT_OPTION_CHOICE,
};

struct gmt_option {
	const char *flag;
	const char *variable;
	const char *argument; /* its name in --help; NULL for a switch */
	const char *help;
	size_t offset;
	const char *const *choices;
	enum gmt_option_type type;
	bool of_gate; /* also a flag of `check` and `report` */
};

/* Ends with a zeroed row. */
extern const struct gmt_option gmt_option_table[];

void gmt_options_init(struct gmt_options *options);

/* Keeps `value` itself, not a copy. The error does not name the option. */
bool gmt_options_set(struct gmt_options *options, const struct gmt_option *option,
		     const char *value, struct gmt_error *error);

/* Applies every variable that is set and valid. Returns false, naming the first, if any is not. */
bool gmt_options_read_environment(struct gmt_options *options, struct gmt_error *error);

/* Where a TEXT, LIST or PATH option is kept. */
const char **gmt_options_text(struct gmt_options *options, const struct gmt_option *option);
