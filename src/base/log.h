#pragma once

#include <signal.h>

#include "base/util.h"

/* One line on stderr, after "gpumemtrace: ". Keeps errno. */
void gmt_log(const char *format, ...) GMT_PRINTF(1, 2);

/* False once the program has closed stderr, since descriptor 2 may then be one of its files, and
 * once it is a pipe with no reader. */
bool gmt_log_has_stderr(void);

/* Between these two, a write cannot end or stop the process with a signal, nor cancel the thread.
 */
struct gmt_hush {
	sigset_t blocked;
	sigset_t pending;
	int cancel_state;
};
void gmt_log_hush(struct gmt_hush *hush);
void gmt_log_unhush(const struct gmt_hush *hush);

/* What went wrong, for the caller to show. */
struct gmt_error {
	char text[1024];
};

/* Always returns false, for `return gmt_fail(error, ...)`. */
bool gmt_fail(struct gmt_error *error, const char *format, ...) GMT_PRINTF(2, 3);
