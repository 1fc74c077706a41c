#pragma once

#include "base/util.h"

/* One line on stderr, after "gpumemtrace: ". Keeps errno. */
void gmt_log(const char *format, ...) GMT_PRINTF(1, 2);

/* False once the program has closed stderr, since descriptor 2 may then be one of its files. */
bool gmt_log_has_stderr(void);

/* What went wrong, for the caller to show. */
struct gmt_error {
	char text[1024];
};

/* Always returns false, for `return gmt_fail(error, ...)`. */
bool gmt_fail(struct gmt_error *error, const char *format, ...) GMT_PRINTF(2, 3);
