#include "tracer/dump/command.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/core/identity.h"
#include "tracer/core/intern.h"
#include "tracer/core/settings.h"
#include "tracer/core/thread.h"

enum { STACK_BYTES = 64 << 10, TIME_LIMIT_S = 30, MAX_ARGUMENTS = 8, COULD_NOT_RUN = 127 };

/* From Linux 5.9, with the same number on every architecture. Older headers lack it. */
enum { CLOSE_RANGE = 436 };

/* Not clone(), which sanitizers take for a fork. */
extern int raw_clone(int (*function)(void *), void *stack, int flags, void *argument,
		     ...) __asm__("__clone");

struct launch {
	const char *arguments[MAX_ARGUMENTS];
	const char *const *environment;
	bool show_errors;
	bool has_stderr;
	char *stack;
};

static bool try_path(char *path, const char *folder, size_t length, const char *rest)
{
	struct stat status;
	return folder[0] == '/' &&
	       (size_t)snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folder, rest) < PATH_MAX &&
	       stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static const char *search(char path[PATH_MAX])
{
	static const char *const from_library[] = { "gpumemtrace", "../bin/gpumemtrace",
						    "../../bin/gpumemtrace" };

	const struct gmt_settings *settings = gmt_settings();
	if (settings->options.command)
		return access(settings->options.command, X_OK) == 0 ? settings->options.command
								    : NULL;

	char library[2 * PATH_MAX];
	const char *loaded = gmt_identity_library();
	snprintf(library, sizeof(library), "%s%s", loaded[0] == '/' ? "" : settings->directory,
		 loaded);
	for (size_t i = 0; i < GMT_LENGTH(from_library); i++)
		if (try_path(path, library, (size_t)(gmt_basename(library) - library),
			     from_library[i]))
			return path;
	for (const char *folder = settings->search_path; folder && *folder;) {
		size_t length = strcspn(folder, ":");
		if (try_path(path, folder, length, "gpumemtrace"))
			return path;
		folder += length + (folder[length] == ':');
	}
	return NULL;
}

const char *gmt_command_find(void)
{
	char path[PATH_MAX];
	const char *found = search(path);
	gmt_lock();
	found = gmt_intern_text(found);
	gmt_unlock();
	return found;
}

/* These two run in other processes that share our memory, so they make system calls only. */
GMT_UNSANITIZED static void restore_default(int number)
{
	uint64_t action[4] = { 0 };
	syscall(SYS_rt_sigaction, number, action, NULL, sizeof(uint64_t));
}

GMT_UNSANITIZED static int become_command(void *data)
{
	const struct launch *launch = data;
	long nowhere = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
	syscall(SYS_dup3, launch->has_stderr ? STDERR_FILENO : nowhere, STDOUT_FILENO, 0);
	if (!launch->show_errors || !launch->has_stderr)
		syscall(SYS_dup3, nowhere, STDERR_FILENO, 0);

	/* All other signals stay blocked. Both the mask and the alarm outlast the exec. */
	uint64_t alarm_only = UINT64_C(1) << (SIGALRM - 1);
	restore_default(SIGALRM);
	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &alarm_only, NULL, sizeof(alarm_only));
	const struct itimerval limit = { .it_value.tv_sec = TIME_LIMIT_S };
	syscall(SYS_setitimer, ITIMER_REAL, &limit, NULL);
	syscall(SYS_execve, launch->arguments[0], launch->arguments, launch->environment);
	return COULD_NOT_RUN;
}

/* A child that execs sends SIGCHLD and can be reaped by the program's wait(). One that was cloned
 * with no signal and never execs does neither, so such a one stands in between. */
GMT_UNSANITIZED static int stand_between(void *data)
{
	const struct launch *launch = data;
	int status = 0;
	/* Our copies of the program's descriptors would keep its pipes and sockets open. */
	syscall(CLOSE_RANGE, STDERR_FILENO + 1, ~0U, 0);
	restore_default(SIGCHLD);
	int child = raw_clone(become_command, launch->stack + STACK_BYTES,
			      CLONE_VM | CLONE_VFORK | SIGCHLD, data);
	if (child < 0 || syscall(SYS_wait4, child, &status, 0, NULL) < 0 || !WIFEXITED(status))
		return COULD_NOT_RUN;
	return WEXITSTATUS(status);
}

int gmt_command_execute(const char *const *arguments, bool show_errors)
{
	struct launch launch = {
		.arguments = { gmt_command_find() },
		.environment = gmt_settings()->command_environment,
		.show_errors = show_errors,
		.has_stderr = gmt_log_has_stderr(),
	};
	if (!launch.arguments[0])
		return -1;
	for (size_t i = 0; arguments[i] && i + 2 < MAX_ARGUMENTS; i++)
		launch.arguments[i + 1] = arguments[i];
	launch.stack = mmap(NULL, 2 * (size_t)STACK_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (launch.stack == MAP_FAILED)
		return -1;

	sigset_t all;
	sigset_t previous;
	int status = 0;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	int child = raw_clone(stand_between, launch.stack + 2 * (size_t)STACK_BYTES,
			      CLONE_VM | CLONE_VFORK, &launch);
	bool ended = child > 0 && syscall(SYS_wait4, child, &status, __WCLONE, NULL) == child &&
		     WIFEXITED(status);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	munmap(launch.stack, 2 * (size_t)STACK_BYTES);
	return ended && WEXITSTATUS(status) != COULD_NOT_RUN ? WEXITSTATUS(status) : -1;
}
