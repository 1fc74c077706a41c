#include "tracer/dump/writer.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "tracer/core/fork.h"
#include "tracer/core/spawn.h"

/* Older headers lack these. The number is the same on every architecture. */
enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_UNSHARE_FLAG = 1 << 1 };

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

static struct gmt_worker writer = { .set_up = leave_shared_table };

void gmt_writer_start(void)
{
	gmt_worker_start(&writer);
}

void gmt_writer_run(void (*work)(void *data), void *data)
{
	gmt_worker_run(&writer, work, data, 0);
}

GMT_AFTER_FORK(reset)
{
	writer = (struct gmt_worker){ .set_up = leave_shared_table };
}
