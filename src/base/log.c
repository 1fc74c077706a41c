#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/out.h"

bool gmt_log_has_stderr(void)
{
	/* An inherited or redirected stderr is never close-on-exec. Files that language runtimes
	 * open always are. */
	if (fcntl(STDERR_FILENO, F_GETFD) != 0 || fileno_unlocked(stderr) < 0)
		return false;
	struct pollfd state = { .fd = STDERR_FILENO };
	return syscall(SYS_ppoll, &state, 1, &(struct timespec){ 0 }, NULL, 0) != 1 ||
	       !(state.revents & POLLERR);
}

static const int raised_by_writes[] = { SIGPIPE, SIGXFSZ };

void gmt_log_hush(struct gmt_hush *hush)
{
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTTOU);
	for (size_t i = 0; i < GMT_LENGTH(raised_by_writes); i++)
		sigaddset(&blocked, raised_by_writes[i]);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &hush->cancel_state);
	pthread_sigmask(SIG_BLOCK, &blocked, &hush->blocked);
	sigpending(&hush->pending);
}

void gmt_log_unhush(const struct gmt_hush *hush)
{
	for (size_t i = 0; i < GMT_LENGTH(raised_by_writes); i++) {
		sigset_t ours;
		sigemptyset(&ours);
		sigaddset(&ours, raised_by_writes[i]);
		if (!sigismember(&hush->pending, raised_by_writes[i]))
			sigtimedwait(&ours, NULL, &(struct timespec){ 0 });
	}
	pthread_sigmask(SIG_SETMASK, &hush->blocked, NULL);
	pthread_setcancelstate(hush->cancel_state, NULL);
}

void gmt_log(const char *format, ...)
{
	int saved_errno = errno;
	if (gmt_log_has_stderr()) {
		struct gmt_out out;
		va_list arguments;
		struct gmt_hush hush;
		gmt_log_hush(&hush);
		gmt_out_init(&out, STDERR_FILENO);
		gmt_out_raw(&out, "gpumemtrace: ");
		va_start(arguments, format);
		gmt_out_vline(&out, format, arguments);
		va_end(arguments);
		gmt_out_flush(&out);
		gmt_log_unhush(&hush);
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
