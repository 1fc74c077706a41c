#include "cli/common/running.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

enum { MAX_GENERATIONS = 64 };

bool gmt_running_parse_pid(const char *text, long *pid, struct gmt_error *error)
{
	char *end;
	*pid = strtol(text, &end, 10);
	return (!*end && *pid > 0 && *pid <= INT32_MAX) ||
	       gmt_fail(error, "'%s' is not a process id", text);
}

bool gmt_running_descends_from(long pid, long ancestor)
{
	for (size_t i = 0; i < MAX_GENERATIONS && pid > 0; i++) {
		pid = gmt_proc_stat(pid).parent;
		if (pid == ancestor)
			return true;
	}
	return false;
}

/* The creator is checked, because in another IPC namespace, or later on, the same id is another
 * segment. */
static bool may_be_mailbox(const struct shmid_ds *status, long pid)
{
	return status->shm_segsz == sizeof(struct gmt_mailbox) && status->shm_cpid == pid;
}

struct gmt_mailbox *gmt_running_attach(const struct gmt_running *process)
{
	struct shmid_ds status;
	if (shmctl(process->mailbox_id, IPC_STAT, &status) != 0 ||
	    !may_be_mailbox(&status, process->pid) || status.shm_perm.uid != geteuid())
		return NULL;
	struct gmt_mailbox *mailbox = shmat(process->mailbox_id, NULL, 0);
	if (mailbox == MAP_FAILED)
		return NULL;
	if (mailbox->magic == GMT_MAILBOX_MAGIC)
		return mailbox;
	shmdt(mailbox);
	return NULL;
}

/* In /proc/PID/maps, a segment's inode is its id. */
static void try_segment(struct gmt_running *process, const char *line)
{
	struct shmid_ds status;
	const char *field = line;
	for (size_t i = 0; i < 4 && field; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return;
	process->mailbox_id = (int)strtol(field, NULL, 10);
	if (shmctl(process->mailbox_id, IPC_STAT, &status) != 0 ||
	    status.shm_cpid != process->pid) {
		process->has_distant_mailbox = true;
		return;
	}
	struct gmt_mailbox *mailbox = gmt_running_attach(process);
	process->is_foreign =
		may_be_mailbox(&status, process->pid) && status.shm_perm.uid != geteuid();
	process->has_mailbox = mailbox != NULL;
	if (mailbox)
		shmdt(mailbox);
}

struct gmt_running gmt_running_inspect(long pid)
{
	char line[8192];
	snprintf(line, sizeof(line), "/proc/%ld/maps", pid);
	FILE *maps = fopen(line, "re");
	struct gmt_running process = { .pid = pid, .is_foreign = !maps && errno != ENOENT };
	while (maps && !process.is_foreign && fgets(line, sizeof(line), maps)) {
		process.is_preloaded |= strstr(line, "libgpumemtrace") != NULL;
		process.has_driver |= strstr(line, "/libcuda.so") != NULL;
		if (!process.has_mailbox && strstr(line, "/SYSV00000000"))
			try_segment(&process, line);
	}
	if (maps)
		fclose(maps);
	process.has_distant_mailbox &= process.is_preloaded && !process.has_mailbox;
	return process;
}

static int by_pid(const void *a, const void *b)
{
	return gmt_order((uint64_t)((const struct gmt_running *)a)->pid,
			 (uint64_t)((const struct gmt_running *)b)->pid);
}

static const struct gmt_running *recall(const struct gmt_running_list *known, long pid, int id)
{
	for (size_t i = 0; known && i < known->count; i++)
		if (known->items[i].pid == pid && known->items[i].mailbox_id == id)
			return &known->items[i];
	return NULL;
}

/* The kernel's table of segments is short, and reading it disturbs no process. */
struct gmt_running_list gmt_running_find(struct gmt_arena *arena, long root,
					 const struct gmt_running_list *known)
{
	struct gmt_running_list found = { 0 };
	union {
		struct shm_info table;
		struct shmid_ds segment;
	} status;
	int last = shmctl(0, SHM_INFO, &status.segment);
	for (int index = 0; index <= last; index++) {
		int id = shmctl(index, SHM_STAT, &status.segment);
		long pid = id < 0 ? 0 : status.segment.shm_cpid;
		if (!pid || !may_be_mailbox(&status.segment, pid) ||
		    status.segment.shm_perm.uid != geteuid())
			continue;
		const struct gmt_running *seen = recall(known, pid, id);
		if (!seen && root && pid != root && !gmt_running_descends_from(pid, root))
			continue;
		struct gmt_running process = seen ? *seen : gmt_running_inspect(pid);
		if (process.has_mailbox && process.mailbox_id == id)
			GMT_PUSH(arena, found, process);
	}
	GMT_SORT(found, by_pid);
	return found;
}

bool gmt_running_is_ours(long pid, struct gmt_error *error)
{
	if (!gmt_proc_stat(pid).state)
		return gmt_fail(error, "pid %ld: no such process", pid);
	return !gmt_running_inspect(pid).is_foreign ||
	       gmt_fail(error, "pid %ld: that is another user's process", pid);
}

void gmt_running_explain(long pid)
{
	struct gmt_running process = gmt_running_inspect(pid);
	if (gmt_proc_stat(pid).state == 'Z')
		gmt_log("pid %ld has ended", pid);
	else if (process.has_distant_mailbox)
		gmt_log("pid %ld is in another container; run this command there", pid);
	else if (process.is_preloaded)
		gmt_log("pid %ld has not used CUDA", pid);
	else
		gmt_log("pid %ld is not traced: libgpumemtrace.so is not loaded in it. "
			"gpumemtrace doctor %ld says why.",
			pid, pid);
}
