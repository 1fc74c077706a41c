/* Whether a running process is traced, and if not, where the preload was lost. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/common/running.h"
#include "cli/doctor/checkup.h"

enum { MAX_ENVIRONMENT_BYTES = 1 << 21, MAX_GENERATIONS = 64, MAX_WORKERS = 16 };

static const char *proc_path(struct gmt_arena *arena, long pid, const char *name)
{
	return gmt_arena_printf(arena, "/proc/%ld/%s", pid, name);
}

/* As it was when the process started. NULL if it was unset or cannot be read. */
static const char *variable_of(struct gmt_arena *arena, long pid, const char *name)
{
	char *text = gmt_arena_alloc(arena, MAX_ENVIRONMENT_BYTES, 1);
	ssize_t length = text ? gmt_file_read_start(proc_path(arena, pid, "environ"), text,
						    MAX_ENVIRONMENT_BYTES)
			      : 0;
	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
		if (gmt_starts_with(text + at, name) && text[(size_t)at + strlen(name)] == '=')
			return text + at + strlen(name) + 1;
	return NULL;
}

static const char *name_of(struct gmt_arena *arena, long pid)
{
	char name[64] = "";
	gmt_file_read_start(proc_path(arena, pid, "comm"), name, sizeof(name));
	return gmt_arena_printf(arena, "pid %ld (%.*s)", pid, (int)strcspn(name, "\n"), name);
}

static void find_loss(struct gmt_checkup *checkup, long pid, const char *preload)
{
	struct gmt_arena *arena = checkup->arena;
	const char *state = preload && *preload ? gmt_arena_printf(arena, "LD_PRELOAD=%s", preload)
						: "no LD_PRELOAD";
	long child = pid;
	long parent;
	for (size_t i = 0; i < MAX_GENERATIONS && (parent = gmt_proc_stat(child).parent) > 0;
	     i++, child = parent) {
		if (!gmt_checkup_names_library(variable_of(arena, parent, "LD_PRELOAD")))
			continue;
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "process",
			"%s started with %s. %s had the library in LD_PRELOAD and its child %s does not, so one of those two cleared or replaced it.",
			name_of(arena, pid), state, name_of(arena, parent), name_of(arena, child));
		return;
	}
	gmt_checkup_say(
		checkup, GMT_HEALTH_PROBLEM, "process",
		"%s started with %s, and the library cannot be added later. Start it again, with gpumemtrace run right before the program.",
		name_of(arena, pid), state);
}

static void explain_absence(struct gmt_checkup *checkup, long pid)
{
	struct gmt_arena *arena = checkup->arena;
	const char *preload = variable_of(arena, pid, "LD_PRELOAD");
	char program[PATH_MAX] = "";
	bool has_program = readlink(proc_path(arena, pid, "exe"), program, sizeof(program) - 1) > 0;
	if (has_program &&
	    gmt_checkup_binary(checkup, GMT_HEALTH_PROBLEM, proc_path(arena, pid, "exe"), program))
		return;
	if (!gmt_checkup_names_library(preload))
		find_loss(checkup, pid, preload);
	else if (!gmt_checkup_preload(checkup, preload, proc_path(arena, pid, "cwd")))
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "process",
			"%s started with LD_PRELOAD=%s, but the loader refused it, and said why on the process's standard error. That path may not exist in its container.",
			name_of(arena, pid), preload);
}

static void check_one(struct gmt_checkup *checkup, const struct gmt_running *process)
{
	struct gmt_arena *arena = checkup->arena;
	const char *name = name_of(arena, process->pid);
	const char *folder = variable_of(arena, process->pid, "GPUMEMTRACE_DIR");
	if (process->has_mailbox)
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "process",
				"%s is traced. Its snapshots go to %s%s.", name,
				folder && *folder ? folder : "gpumemtrace-out",
				gmt_starts_with(folder, "/") ? ""
							     : " in the folder where it started");
	else if (process->has_distant_mailbox)
		gmt_checkup_say(
			checkup, GMT_HEALTH_WARNING, "process",
			"%s has the library, but is in another container. Run dump and top there.",
			name);
	else if (process->is_preloaded)
		gmt_checkup_say(
			checkup, GMT_HEALTH_WARNING, "process",
			"%s has the library, but has not used CUDA%s, so there is nothing to show yet",
			name, process->has_driver ? "" : " or even loaded its driver");
	else
		explain_absence(checkup, process->pid);
}

/* The pid at hand is often a launcher's, and then it is the workers that matter. */
void gmt_checkup_process(struct gmt_checkup *checkup, long pid)
{
	struct gmt_running process = gmt_running_inspect(pid);
	DIR *listing = opendir("/proc");
	size_t workers = 0;
	for (const struct dirent *entry;
	     listing && workers < MAX_WORKERS && (entry = readdir(listing));) {
		long other = strtol(entry->d_name, NULL, 10);
		if (other <= 0 || !gmt_running_descends_from(other, pid))
			continue;
		struct gmt_running worker = gmt_running_inspect(other);
		if (worker.has_driver || worker.has_mailbox) {
			check_one(checkup, &worker);
			workers++;
		}
	}
	if (listing)
		closedir(listing);
	if (gmt_proc_stat(pid).state == 'Z')
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "process", "pid %ld has ended", pid);
	else if (!workers || process.has_driver || process.has_mailbox)
		check_one(checkup, &process);
}
