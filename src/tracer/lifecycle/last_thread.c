#include "tracer/lifecycle/last_thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/spawn.h"
#include "tracer/core/thread.h"

enum { MAIN_HAS_LEFT = 1, TRACER_HAS_THREADS = 2, BOTH = 3, POLL_MS = 20 };

static _Atomic uint32_t conditions;
static pthread_key_t key;
static bool has_key;

/* The folder has a link for each thread, among them the main one's remains, and two more. Our
 * threads are counted only while they are listed there, so they must be counted on both sides. */
static bool only_ours_are_left(void)
{
	struct stat folder;
	uint32_t ours = gmt_spawn_count();
	return stat("/proc/self/task", &folder) == 0 && folder.st_nlink == ours + 3 &&
	       gmt_spawn_count() == ours;
}

/* In the end this thread becomes the program's, and runs its exit handlers. */
static void watch(struct gmt_task *task)
{
	(void)task;
	while (!only_ours_are_left())
		gmt_clock_sleep_ms(POLL_MS);
	sigset_t none;
	sigemptyset(&none);
	gmt_thread.is_ours = false;
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	exit(EXIT_SUCCESS);
}

static struct gmt_task watch_task = { watch };

static void meet(uint32_t condition)
{
	if (atomic_fetch_or(&conditions, condition) == (BOTH ^ condition))
		gmt_spawn(&watch_task);
}

static void leave_main(void *unused)
{
	(void)unused;
	meet(MAIN_HAS_LEFT);
}

void gmt_last_thread_init(void)
{
	has_key = syscall(SYS_gettid) == getpid() && pthread_key_create(&key, leave_main) == 0;
	if (has_key)
		pthread_setspecific(key, &key);
}

void gmt_last_thread_stand_in(void)
{
	meet(TRACER_HAS_THREADS);
}

GMT_AFTER_FORK(reset)
{
	conditions = 0;
	if (has_key)
		pthread_setspecific(key, &key);
}
