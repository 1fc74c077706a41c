#include "cli/common/progress.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "render/text/style.h"

#define ERASE "\r\033[K"

enum { DELAY_NS = 500000000, USUAL_COLUMNS = 80 };

static enum { UNTRIED, READY, UNWANTED } state;
static int timer;
static bool is_timing;
static volatile sig_atomic_t is_shown;
static char line[256];

static bool send_text(const char *text)
{
	return write(STDERR_FILENO, text, strlen(text)) > 0;
}

static void show_line(int number)
{
	int saved_errno = errno;
	(void)number;
	is_shown = send_text(line);
	errno = saved_errno;
}

static void mask(int how)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGVTALRM);
	sigprocmask(how, &set, NULL);
}

/* Not SIGALRM, by which the library limits our time. A job in the background keeps quiet. The
 * system calls are made directly, as their wrappers need librt before glibc 2.34. */
static bool prepare(void)
{
	const char *kind = getenv("TERM");
	struct sigaction action = { .sa_handler = show_line, .sa_flags = SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM };
	return kind && *kind && strcmp(kind, "dumb") != 0 &&
	       tcgetpgrp(STDERR_FILENO) == getpgrp() && sigaction(SIGVTALRM, &action, NULL) == 0 &&
	       syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0;
}

void gmt_progress_show(const char *action, const char *subject)
{
	if (state == UNTRIED)
		state = prepare() ? READY : UNWANTED;
	if (state != READY)
		return;
	/* A line that wrapped could not be erased, so it is kept to one byte for each column. */
	size_t columns = (size_t)gmt_style_columns(STDERR_FILENO);
	mask(SIG_BLOCK);
	snprintf(line, gmt_min(sizeof(line), strlen(ERASE) + (columns ? columns : USUAL_COLUMNS)),
		 ERASE "gpumemtrace: %s %s", action, subject);
	for (char *at = line + strlen(ERASE); *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	if (is_shown)
		send_text(line);
	if (!is_timing)
		syscall(SYS_timer_settime, timer, 0,
			&(struct itimerspec){ .it_value.tv_nsec = DELAY_NS }, NULL);
	is_timing = true;
	mask(SIG_UNBLOCK);
}

void gmt_progress_clear(void)
{
	if (!is_timing)
		return;
	syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){ 0 }, NULL);
	if (is_shown)
		send_text(ERASE);
	is_shown = false;
	is_timing = false;
}

void gmt_progress_forbid(void)
{
	state = UNWANTED;
}
