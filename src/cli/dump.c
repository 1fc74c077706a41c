#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/mailbox.h"
#include "cli/jobs.h"

enum { ANSWER_WAIT_MS = 60000, POLL_MS = 200, MAX_GENERATIONS = 64 };

struct target {
	long pid;
	struct gmt_mailbox *mailbox; /* NULL if it has none that is ours to use */
	int id;
	bool is_foreign;
	bool is_preloaded;
	uint32_t ticket;
};

struct targets {
	struct target *items;
	size_t count;
};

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

static struct target inspect(long pid)
{
	char line[8192];
	snprintf(line, sizeof(line), "/proc/%ld/maps", pid);
	FILE *maps = fopen(line, "re");
	struct target target = { .pid = pid, .is_foreign = !maps && errno != ENOENT };
	while (maps && !target.mailbox && !target.is_foreign && fgets(line, sizeof(line), maps)) {
		target.is_preloaded |= strstr(line, "libgpumemtrace") != NULL;
		target.mailbox = attach(line, pid, &target.id, &target.is_foreign);
	}
	if (maps)
		fclose(maps);
	return target;
}

/* Returns the letter that ps shows, or 0 if there is no such process. */
static char read_state(long pid, long *parent)
{
	char path[64];
	char text[1024];
	snprintf(path, sizeof(path), "/proc/%ld/stat", pid);
	const char *at =
		gmt_file_read_start(path, text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;
	if (!at || strlen(at) < 4)
		return '\0';
	if (parent)
		*parent = strtol(at + 4, NULL, 10);
	return at[2];
}

static bool descends_from(long pid, long ancestor)
{
	for (size_t i = 0; i < MAX_GENERATIONS && read_state(pid, &pid); i++)
		if (pid == ancestor)
			return true;
	return false;
}

static void add_target(struct gmt_arena *arena, struct targets *targets, struct target target)
{
	struct target *added = target.mailbox ? GMT_APPEND(arena, *targets) : NULL;
	if (added)
		*added = target;
}

/* The pid at hand is often a launcher's: that of `gpumemtrace run`, torchrun or a shell. */
static void add_descendants(struct gmt_arena *arena, struct targets *targets, long ancestor)
{
	DIR *listing = opendir("/proc");
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		long pid = strtol(entry->d_name, NULL, 10);
		if (pid > 0 && descends_from(pid, ancestor))
			add_target(arena, targets, inspect(pid));
	}
	closedir(listing);
}

static int find_targets(struct gmt_arena *arena, long pid, struct targets *targets)
{
	struct target target = inspect(pid);
	char state = read_state(pid, NULL);
	if (!state || target.is_foreign) {
		gmt_log("pid %ld: %s", pid,
			state ? "that is another user's process" : "no such process");
		return GMT_STATUS_BAD_INPUT;
	}
	add_target(arena, targets, target);
	if (!targets->count)
		add_descendants(arena, targets, pid);
	if (targets->count)
		return GMT_STATUS_FINE;

	const char *cause = "is not traced: it was not started with libgpumemtrace.so preloaded";
	if (state == 'Z')
		cause = "has ended";
	else if (target.is_preloaded)
		cause = "has not used CUDA, or is in another container";
	gmt_log("pid %ld %s", pid, cause);
	return GMT_STATUS_INCOMPLETE;
}

/* Returns what went wrong, or NULL. */
static const char *await_answer(const struct target *target, uint64_t deadline_ms)
{
	struct gmt_mailbox *mailbox = target->mailbox;
	for (uint32_t answered; (answered = mailbox->answered) < target->ticket;) {
		struct shmid_ds status;
		if (shmctl(target->id, IPC_STAT, &status) == 0 && status.shm_nattch < 2)
			return "it ended first";
		if (read_state(target->pid, NULL) == 'T')
			return "it is stopped";
		if (gmt_clock_ms() > deadline_ms)
			return "it did not answer; a debugger may have stopped it";
		gmt_futex_wait(&mailbox->answered, answered, POLL_MS);
	}
	if (mailbox->error == EALREADY)
		return "it is exiting, and has written its last";
	return mailbox->error ? strerror(mailbox->error) : NULL;
}

/* All are asked before any is waited for, so that the snapshots are of one moment. Returns how many
 * paths it gave. */
static size_t ask(struct gmt_arena *arena, const struct targets *targets, const char **paths)
{
	uint64_t deadline_ms = gmt_clock_ms() + ANSWER_WAIT_MS;
	size_t count = 0;
	GMT_EACH(target, *targets) {
		target->ticket = ++target->mailbox->asked;
		gmt_mailbox_ring(target->mailbox);
	}
	GMT_EACH(target, *targets) {
		const struct gmt_mailbox *mailbox = target->mailbox;
		const char *problem = await_answer(target, deadline_ms);
		bool has_path = mailbox->answered >= target->ticket && mailbox->path[0];
		const char *path = gmt_arena_printf(
			arena, "%.*s", has_path ? (int)sizeof(mailbox->path) : 0, mailbox->path);
		shmdt(mailbox);
		if (problem)
			gmt_log("pid %ld wrote no snapshot%s%s: %s", target->pid,
				has_path ? " to " : "", path, problem);
		else
			paths[count++] = path;
	}
	return count;
}

static bool parse_pid(const char *text, long *pid, struct gmt_error *error)
{
	char *end;
	*pid = strtol(text, &end, 10);
	return (!*end && *pid > 0 && *pid <= INT32_MAX) ||
	       gmt_fail(error, "'%s' is not a process id", text);
}

static int dump(struct gmt_invocation *invocation)
{
	struct gmt_arena *arena = &invocation->arena;
	struct gmt_error error;
	long pid;
	gmt_renderer *render = gmt_jobs_format(invocation, &error);
	if (!render || !parse_pid(invocation->operands[0], &pid, &error))
		return gmt_refuse(&error);

	struct targets targets = { 0 };
	int status = find_targets(arena, pid, &targets);
	if (status != GMT_STATUS_FINE)
		return status;
	const char **paths = gmt_arena_alloc(arena, targets.count, sizeof(*paths));
	size_t count = paths ? ask(arena, &targets, paths) : 0;
	if (!count)
		return GMT_STATUS_INCOMPLETE;

	struct gmt_job job;
	invocation->store_names = true;
	if (!gmt_jobs_prepare(invocation, &job, &error) ||
	    !gmt_jobs_load(invocation, paths, count, &job, &error) ||
	    !gmt_jobs_write(invocation, &job, render, invocation->output, STDOUT_FILENO, &error))
		return gmt_refuse(&error);
	for (size_t i = 0; i < count; i++)
		gmt_log("wrote %s", paths[i]);
	return count == targets.count ? GMT_STATUS_FINE : GMT_STATUS_INCOMPLETE;
}

const struct gmt_command gmt_command_dump = {
	.name = "dump",
	.operands = "PID",
	.summary = "Show a running process now, or a launcher's workers",
	.takes = GMT_TAKES_FORMAT | GMT_TAKES_BUFFERS | GMT_TAKES_ALL,
	.fewest_operands = 1,
	.most_operands = 1,
	.run = dump,
};
