#include <errno.h>
#include <sys/shm.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/common/jobs.h"
#include "cli/common/running.h"

enum { ANSWER_WAIT_MS = 60000, POLL_MS = 200 };

struct target {
	long pid;
	struct gmt_mailbox *mailbox;
	int id;
	uint32_t ticket;
};

struct targets {
	struct target *items;
	size_t count;
};

static void add_target(struct gmt_arena *arena, struct targets *targets,
		       const struct gmt_running *process)
{
	struct gmt_mailbox *mailbox = process->has_mailbox ? gmt_running_attach(process) : NULL;
	if (mailbox)
		GMT_PUSH(arena, *targets,
			 (struct target){ process->pid, mailbox, process->mailbox_id, 0 });
}

/* The pid at hand is often a launcher's: that of `gpumemtrace run`, torchrun or a shell. */
static struct targets find_targets(struct gmt_arena *arena, long pid)
{
	struct targets targets = { 0 };
	struct gmt_running process = gmt_running_inspect(pid);
	add_target(arena, &targets, &process);
	if (targets.count)
		return targets;
	struct gmt_running_list descendants = gmt_running_find(arena, pid, NULL);
	GMT_EACH(descendant, descendants)
		add_target(arena, &targets, descendant);
	return targets;
}

/* Returns what went wrong, or NULL. */
static const char *await_answer(const struct target *target, uint64_t deadline_ms)
{
	struct gmt_mailbox *mailbox = target->mailbox;
	for (uint32_t answered; (answered = mailbox->answered) < target->ticket;) {
		struct shmid_ds status;
		if (shmctl(target->id, IPC_STAT, &status) == 0 && status.shm_nattch < 2)
			return "it exited before it could answer";
		if (gmt_proc_stat(target->pid).state == 'T')
			return "it is stopped";
		if (gmt_clock_ms() > deadline_ms)
			return "it did not answer; a debugger may have stopped it";
		gmt_futex_wait(&mailbox->answered, answered, POLL_MS);
	}
	if (mailbox->error == EALREADY)
		return "it is exiting, and has already written its final snapshot";
	return mailbox->error ? gmt_file_reason(mailbox->error) : NULL;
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

static int dump(struct gmt_invocation *invocation)
{
	struct gmt_arena *arena = &invocation->arena;
	struct gmt_error error;
	long pid;
	gmt_renderer *render = gmt_jobs_format(invocation, &error);
	if (!render || !gmt_running_parse_pid(invocation->operands[0], &pid, &error) ||
	    !gmt_running_is_ours(pid, &error))
		return gmt_refuse(&error);

	struct targets targets = find_targets(arena, pid);
	if (!targets.count) {
		gmt_running_explain(pid);
		return GMT_STATUS_INCOMPLETE;
	}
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
	.summary = "Report on a running process, or on a launcher's workers",
	.takes = GMT_TAKES_FORMAT | GMT_TAKES_BUFFERS | GMT_TAKES_ALL,
	.fewest_operands = 1,
	.most_operands = 1,
	.run = dump,
};
