#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/out.h"

bool gmt_log_has_stderr(void)
{
	/* An inherited or redirected stderr is never close-on-exec. Files that language runtimes
	 * open always are. */
	return fcntl(STDERR_FILENO, F_GETFD) == 0 && fileno_unlocked(stderr) >= 0;
}

void gmt_log(const char *format, ...)
{
	int saved_errno = errno;
	if (gmt_log_has_stderr()) {
		struct gmt_out out;
		va_list arguments;
		gmt_out_init(&out, STDERR_FILENO);
		gmt_out_raw(&out, "gpumemtrace: ");
		va_start(arguments, format);
		gmt_out_vline(&out, format, arguments);
		va_end(arguments);
		gmt_out_flush(&out);
	}
	errno = saved_errno;
}

bool gmt_fail(struct gmt_error *error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return false;
}
