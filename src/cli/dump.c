#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "cli/jobs.h"

enum { ANSWER_WAIT_MS = 60000, POLL_MS = 200 };

/* In /proc/PID/maps, a segment's inode is its id. Its creator is checked too, because in another
 * IPC namespace the same id is another segment. */
static struct gmt_mailbox *attach(const char *line, long pid, int *id, bool *is_foreign)
{
	struct shmid_ds status;
	const char *field = line;
	for (size_t i = 0; i < 4 && field; i++)
		field = strchr(field + 1, ' ');
	if (!field || !strstr(line, "SYSV"))
		return NULL;
	*id = (int)strtol(field, NULL, 10);
	if (shmctl(*id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct gmt_mailbox) ||
	    status.shm_cpid != pid)
		return NULL;
	*is_foreign = status.shm_perm.uid != geteuid();
	struct gmt_mailbox *mailbox = *is_foreign ? NULL : shmat(*id, NULL, 0);
	if (!mailbox || mailbox == (void *)-1)
		return NULL;
	if (mailbox->magic == GMT_MAILBOX_MAGIC)
		return mailbox;
	shmdt(mailbox);
	return NULL;
}

static int find_mailbox(long pid, struct gmt_mailbox **mailbox, int *id)
{
	char line[8192];
	snprintf(line, sizeof(line), "/proc/%ld/maps", pid);
	FILE *maps = fopen(line, "re");
	bool is_foreign = !maps && errno != ENOENT;
	bool is_preloaded = false;
	while (maps && !*mailbox && !is_foreign && fgets(line, sizeof(line), maps)) {
		is_preloaded |= strstr(line, "libgpumemtrace") != NULL;
		*mailbox = attach(line, pid, id, &is_foreign);
	}
	if (maps)
		fclose(maps);
	if (*mailbox)
		return GMT_STATUS_FINE;
	if (!maps || is_foreign) {
		gmt_log("pid %ld: %s", pid,
			is_foreign ? "that is another user's process" : "no such process");
		return GMT_STATUS_BAD_INPUT;
	}
	gmt_log("pid %ld %s", pid,
		is_preloaded
			? "has not used CUDA, or is in another container"
			: "is not traced: it was not started with libgpumemtrace.so preloaded");
	return GMT_STATUS_INCOMPLETE;
}

/* Returns what went wrong, or NULL. */
static const char *ask(struct gmt_mailbox *mailbox, int id)
{
	uint32_t ticket = ++mailbox->asked;
	uint64_t deadline = gmt_clock_ms() + ANSWER_WAIT_MS;
	gmt_mailbox_ring(mailbox);
	for (uint32_t answered; (answered = mailbox->answered) < ticket;) {
		struct shmid_ds status;
		if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_nattch < 2)
			return "it ended first";
		if (gmt_clock_ms() > deadline)
			return "it did not answer; it may be stopped";
		gmt_futex_wait(&mailbox->answered, answered, POLL_MS);
	}
	if (mailbox->error == EALREADY)
		return "it is exiting, and has written its last";
	return mailbox->error ? strerror(mailbox->error) : NULL;
}

static int dump(struct gmt_invocation *invocation)
{
	struct gmt_error error;
	char *end;
	long pid = strtol(invocation->operands[0], &end, 10);
	gmt_renderer *render = gmt_jobs_format(invocation, &error);
	if (!render || ((*end || pid <= 0) &&
			!gmt_fail(&error, "'%s' is not a process id", invocation->operands[0])))
		return gmt_refuse(&error);

	struct gmt_mailbox *mailbox = NULL;
	int id = -1;
	int status = find_mailbox(pid, &mailbox, &id);
	if (!mailbox)
		return status;
	const char *problem = ask(mailbox, id);
	const char *path = gmt_arena_printf(&invocation->arena, "%.*s", (int)sizeof(mailbox->path),
					    mailbox->path);
	shmdt(mailbox);
	if (problem) {
		gmt_log("pid %ld wrote no snapshot%s%s: %s", pid, *path ? " to " : "", path,
			problem);
		return GMT_STATUS_INCOMPLETE;
	}

	struct gmt_job job;
	invocation->store_names = true;
	if (!gmt_jobs_prepare(invocation, &job, &error) ||
	    !gmt_jobs_load(invocation, &path, 1, &job, &error) ||
	    !gmt_jobs_write(invocation, &job, render, invocation->output, STDOUT_FILENO, &error))
		return gmt_refuse(&error);
	gmt_log("wrote %s", path);
	return GMT_STATUS_FINE;
}

const struct gmt_command gmt_command_dump = {
	.name = "dump",
	.operands = "PID",
	.summary = "Take a snapshot of a running process and show it, with no signal",
	.takes = GMT_TAKES_FORMAT | GMT_TAKES_BUFFERS | GMT_TAKES_ALL,
	.fewest_operands = 1,
	.most_operands = 1,
	.run = dump,
};
