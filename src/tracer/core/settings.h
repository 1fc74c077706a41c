/* What the process was started with. It is copied early, since programs change their folder and
 * overwrite their environment. */
#pragma once

#include "base/options.h"

struct gmt_settings {
	struct gmt_options options; /* with absolute paths */
	const char *directory;
	const char *problem; /* the first variable with a bad value, or NULL */
	/* The environment for the gpumemtrace command: our variables and a few that it needs. */
	const char *const *command_environment;
	const char *search_path;
};

const struct gmt_settings *gmt_settings(void);
