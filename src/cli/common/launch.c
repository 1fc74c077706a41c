#include "cli/common/launch.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define LIBRARY "libgpumemtrace.so"

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, BY_SIGNAL = 128, GRACE_MS = 2000 };

bool gmt_launch_find_library(struct gmt_arena *arena, char path[PATH_MAX], struct gmt_error *error)
{
	static const char *const folders[] = { ".", GMT_LIBDIR_FROM_BINDIR, "../lib", "../lib64" };
	char self[PATH_MAX] = "";
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return gmt_fail(error, "/proc/self/exe: %s", strerror(errno));
	int length = (int)(gmt_basename(self) - self);
	for (size_t i = 0; i < GMT_LENGTH(folders); i++)
		if (realpath(gmt_arena_printf(arena, "%.*s%s/" LIBRARY, length, self, folders[i]),
			     path))
			return true;
	return gmt_fail(error, LIBRARY " is neither beside %s nor in %.*s" GMT_LIBDIR_FROM_BINDIR,
			self, length, self);
}

static void add_to(struct gmt_arena *arena, const char *variable, const char *item, bool first)
{
	const char *others = getenv(variable);
	if (others && *others)
		item = gmt_arena_printf(arena, "%s:%s", first ? item : others,
					first ? others : item);
	setenv(variable, item, 1);
}

/* An entry whose path leads nowhere does not count. */
static bool names_library(struct gmt_arena *arena, const char *list)
{
	while (list && *list) {
		size_t length = strcspn(list, ": ");
		const char *entry = gmt_arena_printf(arena, "%.*s", (int)length, list);
		if (gmt_contains(entry, LIBRARY) &&
		    (!strchr(entry, '/') || access(entry, R_OK) == 0))
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

bool gmt_launch_arrange_preload(struct gmt_arena *arena, struct gmt_error *error)
{
	char path[PATH_MAX];
	const char *preloaded = getenv("LD_PRELOAD");
	if (names_library(arena, preloaded))
		return true;
	if (!gmt_launch_find_library(arena, path, error))
		return false;
	if (strchr(path, ':'))
		return gmt_fail(error, "%s: the loader cannot preload from a path with a colon",
				path);

	/* LD_PRELOAD splits at spaces too, and LD_LIBRARY_PATH does not. */
	const char *name = strchr(path, ' ') ? gmt_basename(path) : path;
	if (name != path)
		add_to(arena, "LD_LIBRARY_PATH",
		       gmt_arena_printf(arena, "%.*s", (int)(name - path - 1), path), false);
	/* AddressSanitizer wants to be the first library, and otherwise exits. */
	add_to(arena, "LD_PRELOAD", name, !gmt_contains(preloaded, "asan"));
	add_to(arena, "ASAN_OPTIONS", "verify_asan_link_order=0", true);
	return true;
}

static void choose_signals(sigset_t *set)
{
	static const int passed_on[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
					 SIGUSR1, SIGUSR2, SIGURG,  SIGWINCH };
	sigemptyset(set);
	sigaddset(set, SIGCHLD);
	for (size_t i = 0; i < GMT_LENGTH(passed_on); i++)
		sigaddset(set, passed_on[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaddset(set, number);
}

/* Returns whether any child is left. */
static bool reap(pid_t program, int *status)
{
	int raw;
	pid_t ended;
	while ((ended = waitpid(-1, &raw, WNOHANG)) > 0)
		if (ended == program)
			*status = WIFSIGNALED(raw) ? BY_SIGNAL + WTERMSIG(raw) : WEXITSTATUS(raw);
	return ended == 0;
}

static int await_program(pid_t program, const sigset_t *signals)
{
	int status = -1;
	while (reap(program, &status) && status < 0) {
		siginfo_t info;
		/* What the terminal sends has reached the program already. */
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(program, info.si_signo);
	}
	return status;
}

static void await_orphans(const sigset_t *signals, bool (*is_busy)(void *data), void *data)
{
	const struct timespec pause = { .tv_nsec = 250000000 };
	uint64_t deadline = gmt_clock_ms() + GRACE_MS;
	int ignored;
	while (reap(0, &ignored) && (gmt_clock_ms() < deadline || is_busy(data))) {
		int number = sigtimedwait(signals, NULL, &pause);
		if (number == SIGINT || number == SIGTERM || number == SIGHUP)
			return;
	}
}

int gmt_launch(char *const *arguments, bool (*is_busy)(void *data), void *data, bool *started)
{
	sigset_t signals;
	sigset_t original;
	posix_spawnattr_t attributes;
	pid_t program;
	choose_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, &original);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &original);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int cause = posix_spawnp(&program, arguments[0], NULL, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	*started = !cause;
	if (cause) {
		gmt_log("cannot run %s: %s", arguments[0], strerror(cause));
		return cause == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
	}
	int status = await_program(program, &signals);
	await_orphans(&signals, is_busy, data);
	return status;
}
