#include "tracer/core/identity.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "tracer/core/settings.h"

enum { MAX_ANCESTORS = 64, MAX_COMMAND_BYTES = 1024 };

const char *gmt_identity_library(void)
{
	/* dladdr waits for the loader's lock, and a thread that holds it may be waiting for us. */
	static const char *_Atomic path;
	Dl_info info;
	if (!path)
		path = dladdr((void *)gmt_identity_library, &info) ? info.dli_fname
								   : "libgpumemtrace.so";
	return path;
}

static bool has_our_library(long pid, const char *name)
{
	char text[8192];
	snprintf(text, sizeof(text), "/proc/%ld/maps", pid);
	int fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;

	/* The end of each piece is kept, in case the name lies across two. */
	size_t length = strlen(name);
	size_t kept = 0;
	bool found = false;
	for (ssize_t got; !found && (got = read(fd, text + kept, sizeof(text) - kept)) > 0;) {
		size_t filled = kept + (size_t)got;
		found = memmem(text, filled, name, length) != NULL;
		kept = gmt_min(filled, length);
		memmove(text, text + filled - kept, kept);
	}
	close(fd);
	return found;
}

/* timeout(1) and many launchers start process groups too, but only a shell ignores Ctrl-Z. */
static bool is_job_of_shell(const struct gmt_proc_stat *task, const struct gmt_proc_stat *parent)
{
	return parent->group != task->group && parent->session == task->session &&
	       parent->ignored_signals & 1U << (SIGTSTP - 1);
}

/* The outermost traced ancestor. A shell with job control is a boundary even if it is traced: each
 * command typed there is a run of its own. This needs no variable in the program's environment. */
static struct gmt_proc_stat find_root(size_t max_steps)
{
	char resolved[4096];
	const char *library = gmt_identity_library();
	const char *name = gmt_basename(realpath(library, resolved) ? resolved : library);

	struct gmt_proc_stat task = gmt_proc_stat(getpid());
	while (max_steps-- && task.parent > 0) {
		struct gmt_proc_stat parent = gmt_proc_stat(task.parent);
		if (!parent.state || is_job_of_shell(&task, &parent) ||
		    !has_our_library(parent.pid, name))
			break;
		task = parent;
	}
	return task;
}

bool gmt_identity_is_root(void)
{
	return find_root(1).pid == getpid();
}

static uint32_t first_number(const char *const *variables)
{
	for (; *variables; variables++) {
		const char *value = getenv(*variables);
		char *end = NULL;
		unsigned long number = value && *value ? strtoul(value, &end, 10) : GMT_NONE;
		if (number < GMT_NONE && !*end)
			return (uint32_t)number;
	}
	return GMT_NONE;
}

static void describe_job(struct gmt_arena *arena, struct gmt_process *process)
{
	static const char *const ranks[] = {
		"RANK",
		"OMPI_COMM_WORLD_RANK",
		"MV2_COMM_WORLD_RANK",
		"PMIX_RANK",
		"PMI_RANK",
		"SLURM_PROCID",
		NULL,
	};
	static const char *const sizes[] = {
		"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE",
		"PMI_SIZE",   "SLURM_NTASKS",	      NULL,
	};
	/* What all ranks of a job share, on any host. It may repeat from one job to the next. */
	static const char *const keys[][2] = {
		{ "SLURM_JOB_ID", "SLURM_STEP_ID" }, { "PMIX_NAMESPACE", "" },
		{ "OMPI_MCA_ess_base_jobid", "" },   { "MASTER_ADDR", "MASTER_PORT" },
		{ "PMI_SIZE", "PMI_JOBID" },
	};
	process->rank = first_number(ranks);
	/* Lightning's own launcher gives no global rank. On the first host the local one is that.
	 */
	if (process->rank == GMT_NONE && gmt_same_text(getenv("NODE_RANK"), "0"))
		process->rank = first_number((const char *const[]){ "LOCAL_RANK", NULL });
	process->world_size = first_number(sizes);
	for (size_t i = 0; i < GMT_LENGTH(keys) && !process->job; i++) {
		const char *first = getenv(keys[i][0]);
		const char *second = getenv(keys[i][1]);
		if (first)
			process->job = gmt_arena_printf(arena, "%s=%.100s:%.100s", keys[i][0],
							first, second ? second : "");
	}
}

static const char *read_command(struct gmt_arena *arena)
{
	char text[MAX_COMMAND_BYTES];
	ssize_t length = gmt_file_read_start("/proc/self/cmdline", text, sizeof(text));
	while (length > 0 && !text[length - 1])
		length--;
	for (ssize_t i = 0; i < length; i++)
		if (!text[i])
			text[i] = ' ';
	return gmt_arena_copy(arena, length > 0 ? text : "?");
}

/* Tells apart containers that have the same host name, pids and start times. */
static uint32_t pid_namespace_hash(void)
{
	char boot[64];
	char space[64] = "";
	gmt_file_read_start("/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	if (readlink("/proc/self/ns/pid", space, sizeof(space) - 1) < 0)
		space[0] = '\0';
	return (uint32_t)gmt_hash_text(gmt_hash_text(0, boot), space);
}

void gmt_identity_describe(struct gmt_arena *arena, struct gmt_process *process)
{
	const struct gmt_settings *settings = gmt_settings();
	char host[256] = "";
	gethostname(host, sizeof(host) - 1);
	*process = (struct gmt_process){
		.pid = (uint32_t)getpid(),
		.parent_pid = (uint32_t)getppid(),
		.host = gmt_arena_copy(arena, host),
		.run = settings->options.run,
		.start_time = gmt_clock_date(),
		.command = read_command(arena),
		.directory = settings->directory,
	};
	if (!process->run) {
		struct gmt_proc_stat root = find_root(MAX_ANCESTORS);
		process->run = gmt_arena_printf(arena, "%s-%ld-%ld-%08" PRIx32, host, root.pid,
						root.start_ticks, pid_namespace_hash());
	}
	describe_job(arena, process);
}
