/* The first and the last thing that the library does in a process. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "tracer/core/identity.h"
#include "tracer/core/settings.h"
#include "tracer/core/stage.h"
#include "tracer/dump/gating.h"
#include "tracer/dump/triggers.h"
#include "tracer/lang/python.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/last_thread.h"
#include "tracer/lifecycle/signals.h"
#include "tracer/loader/dlsym.h"

static void *_Atomic real_exit;

/* The process whose exit status is the gate's, if this one is. */
static pid_t root_pid;

/* Workers' statuses get lost or rewritten by their launchers, so the outermost process gates the
 * whole run. Without the command it cannot read their snapshots, and each gates itself. */
static int gate(int status)
{
	static _Atomic bool done;
	if (!gmt_settings()->options.check || gmt_thread.in_lock)
		return status;
	bool is_root = root_pid == getpid();
	if ((!is_root && !gmt_tracer_is_active_here()) || done)
		return status;
	done = true;
	struct gmt_hush hush;
	gmt_log_hush(&hush);
	enum gmt_status verdict = gmt_gating_conclude(is_root);
	gmt_log_unhush(&hush);
	return status & 0xFF ? status : (int)verdict;
}

/* Registered before the loader's own exit handler, so it runs after every static destructor. */
static void end(int status, void *unused)
{
	(void)unused;
	gmt_trigger_exit_status(status);
	gmt_trigger_exit(GMT_ENDING_EXIT, false);
	gmt_signals_finish_termination();
	int gated = gate(status);
	if (gated != status)
		exit(gated); /* glibc carries on with the remaining handlers, and flushes */
}

/* at_quick_exit() is this, but hides the status that glibc passes to the handler. */
extern int register_quick_handler(void (*handler)(void *unused, int status),
				  void *module) __asm__("__cxa_at_quick_exit");

/* quick_exit() reaches glibc's own _exit, not ours. Registered first, this runs last. */
static void end_quickly(void *unused, int status)
{
	(void)unused;
	_exit(status);
}

__attribute__((constructor)) static void begin(void)
{
	int saved_errno = errno;
	gmt_dl_init();
	gmt_dl_next(&real_exit, "_exit");
	gmt_forks_init();
	gmt_last_thread_init();
	gmt_signals_init();
	if (gmt_settings()->options.check && gmt_identity_is_root()) {
		root_pid = getpid();
		gmt_gating_keep_roll();
	}
	on_exit(end, NULL);
	register_quick_handler(end_quickly, NULL);
	errno = saved_errno;
}

__attribute__((noreturn)) static void exit_quickly(int status, uintptr_t caller)
{
	if (gmt_tracer_is_active_here() && !gmt_thread.in_lock) {
		/* os._exit holds the GIL. A signal handler that calls _exit may hold anything. */
		const struct gmt_module_record *module =
			gmt_python_is_running() ? gmt_modules_find(caller - 1) : NULL;
		gmt_trigger_exit_status(status);
		gmt_trigger_exit(GMT_ENDING_QUICK_EXIT,
				 module && module->kind == GMT_MODULE_INTERPRETER);
		gmt_signals_finish_termination();
	}
	void (*real)(int) = gmt_dl_next(&real_exit, "_exit");
	real(root_pid || gmt_tracer_is_active() ? gate(status) : status);
	__builtin_unreachable();
}

GMT_EXPORT void _exit(int status)
{
	exit_quickly(status, (uintptr_t)__builtin_return_address(0));
}

GMT_EXPORT void _Exit(int status)
{
	exit_quickly(status, (uintptr_t)__builtin_return_address(0));
}
