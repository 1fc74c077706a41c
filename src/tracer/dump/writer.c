#include "tracer/dump/writer.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "tracer/core/spawn.h"

/* Older headers lack these. The number is the same on every architecture. */
enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_UNSHARE_FLAG = 1 << 1 };

static struct {
	bool is_running;
	sem_t asked;
	sem_t done;
	void (*work)(void *data);
	void *data;
} scribe;

static long table_size(void)
{
	char status[1024];
	gmt_file_read_start("/proc/thread-self/status", status, sizeof(status));
	const char *line = strstr(status, "\nFDSize:");
	return line ? strtol(line + strlen("\nFDSize:"), NULL, 10) : sysconf(_SC_OPEN_MAX);
}

/* The copies must go, or a pipe that the program closes would stay open. */
static void leave_shared_table(void)
{
	if (syscall(CLOSE_RANGE_CALL, 0, ~0U, CLOSE_RANGE_UNSHARE_FLAG) == 0)
		return;
	/* Before Linux 5.9. A container may forbid this too. */
	if (unshare(CLONE_FILES) == 0)
		for (long fd = table_size(); fd-- > 0;)
			gmt_file_close((int)fd);
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		;
}

static void serve(void)
{
	leave_shared_table();
	for (;;) {
		wait_for(&scribe.asked);
		scribe.work(scribe.data);
		sem_post(&scribe.done);
	}
}

void gmt_scribe_run(void (*work)(void *data), void *data)
{
	if (!scribe.is_running)
		scribe.is_running = sem_init(&scribe.asked, 0, 0) == 0 &&
				    sem_init(&scribe.done, 0, 0) == 0 && gmt_spawn(serve);
	if (!scribe.is_running) {
		work(data);
		return;
	}
	scribe.work = work;
	scribe.data = data;
	sem_post(&scribe.asked);
	wait_for(&scribe.done);
}

void gmt_scribe_after_fork(void)
{
	scribe.is_running = false;
}
