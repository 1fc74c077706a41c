#include "tracer/lifecycle/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tracer/core/fork.h"
#include "tracer/core/settings.h"
#include "tracer/core/stage.h"
#include "tracer/dump/triggers.h"
#include "tracer/lang/python.h"
#include "tracer/lang/python_callbacks.h"
#include "tracer/loader/dlsym.h"

enum { DEFERRAL_NS = 250000000 };

/* glibc's older interfaces do not go through the exported sigaction. */
#define SETTERS(X) X(signal) X(bsd_signal) X(sysv_signal) X(__sysv_signal) X(sigset)

#define SLOT(name) static void *_Atomic next_##name;
SLOT(sigaction)
SETTERS(SLOT)

static atomic_int report_signal;
static atomic_bool owns_termination;
static atomic_bool terminating;

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
	__typeof__(&sigaction) real = gmt_dl_next(&next_sigaction, "sigaction");
	return real(number, action, previous);
}

static void restore_default(int number)
{
	struct sigaction action = { .sa_handler = SIG_DFL };
	real_sigaction(number, &action, NULL);
}

static void unblock_sigterm(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void die_of_sigterm(void)
{
	restore_default(SIGTERM);
	raise(SIGTERM);
	unblock_sigterm();
}

static int terminate_from_python(void *unused)
{
	(void)unused;
	/* The call may have been left waiting in a process that has forked since. */
	if (!terminating)
		return 0;
	gmt_python_release();
	gmt_trigger_exit(GMT_ENDING_SIGTERM, false);
	die_of_sigterm();
	return 0;
}

/* The search for holders needs the GIL, which a thread cannot give up in the middle of a bytecode,
 * and which jams if a thread is stopped while it waits for it. So the main thread finishes that one
 * bytecode, and runs no other. If it is a long call, a timer repeats the signal. Before glibc 2.34
 * timers are in librt, hence the bare calls. */
static bool defer_to_python(void)
{
	/* Any other thread might be stopped with the GIL. */
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGTERM,
				  ._sigev_un._tid = getpid() };
	struct itimerspec soon = { .it_value.tv_nsec = DEFERRAL_NS };
	int timer;
	if (!gmt_settings()->options.holders_s || !gmt_python_is_running() ||
	    syscall(SYS_gettid) != getpid() ||
	    syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0 ||
	    syscall(SYS_timer_settime, timer, 0, &soon, NULL) != 0)
		return false;
	/* The timer must get through even if this thread was stopped inside Python's queue. */
	unblock_sigterm();
	return gmt_python_call_soon(terminate_from_python);
}

static void handle(int number)
{
	int saved_errno = errno;
	if (number != SIGTERM) {
		gmt_trigger_signal();
	} else if (gmt_thread.in_lock && gmt_tracer_is_active_here()) {
		gmt_thread.deferred_signal = SIGTERM;
	} else if (!gmt_tracer_is_active_here() || atomic_exchange(&terminating, true) ||
		   !defer_to_python()) {
		gmt_trigger_exit(GMT_ENDING_SIGTERM, false);
		die_of_sigterm();
	}
	errno = saved_errno;
}

static const struct sigaction ours = { .sa_handler = handle, .sa_flags = SA_RESTART };

static bool is_claimed(int number)
{
	return number == SIGTERM ? owns_termination : number && number == report_signal;
}

static void replace(int number, sighandler_t expected, const struct sigaction *action)
{
	struct sigaction current;
	if (real_sigaction(number, NULL, &current) == 0 && current.sa_handler == expected)
		real_sigaction(number, action, NULL);
}

#define RESOLVE(name) gmt_dl_next(&next_##name, #name);

void gmt_signals_init(void)
{
	/* Their first call may come from a signal handler, where dlsym is not safe. */
	RESOLVE(sigaction)
	SETTERS(RESOLVE)
	report_signal = gmt_settings()->options.signal;
	if (report_signal)
		replace(report_signal, SIG_DFL, &ours);
}

void gmt_signals_claim_termination(void)
{
	/* The first process of a container ignores a signal that is at its default. */
	owns_termination = getpid() != 1;
	if (owns_termination)
		replace(SIGTERM, SIG_DFL, &ours);
}

GMT_AFTER_FORK(reset)
{
	terminating = false;
	if (atomic_exchange(&owns_termination, false))
		replace(SIGTERM, handle, &(struct sigaction){ .sa_handler = SIG_DFL });
}

void gmt_signals_finish_termination(void)
{
	if (terminating && gmt_tracer_is_active_here())
		die_of_sigterm();
}

GMT_EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
	if (act && act->sa_handler == SIG_DFL && is_claimed(sig))
		act = &ours;
	int result = real_sigaction(sig, act, oact);
	if (result == 0 && oact && oact->sa_handler == handle)
		*oact = (struct sigaction){ .sa_handler = SIG_DFL };
	return result;
}

static sighandler_t set_handler(void *_Atomic *slot, const char *name, int number,
				sighandler_t handler)
{
	struct sigaction previous;
	if (handler == SIG_DFL && is_claimed(number))
		return sigaction(number, &ours, &previous) == 0 ? previous.sa_handler : SIG_ERR;
	sighandler_t (*real)(int, sighandler_t) = gmt_dl_next(slot, name);
	sighandler_t result = real(number, handler);
	return result == handle ? SIG_DFL : result;
}

#define SETTER(name) \
	GMT_EXPORT sighandler_t gmt_##name(int number, sighandler_t handler) __asm__(#name); \
	sighandler_t gmt_##name(int number, sighandler_t handler) \
	{ \
		return set_handler(&next_##name, #name, number, handler); \
	}

SETTERS(SETTER)
