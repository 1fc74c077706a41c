/* What the library will find in the environment that it is started in. */
#include <errno.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mailbox.h"
#include "base/options.h"
#include "base/units.h"
#include "cli/doctor/checkup.h"

#define PREFIX "GPUMEMTRACE_"
#define RIGHT_WAY "gpumemtrace --library prints the path to use."
#define LITTLE_ROOM_BYTES (64 * GMT_MIB)

bool gmt_checkup_names_library(const char *preload)
{
	return gmt_contains(preload, "gpumemtrace");
}

static const char *fault_of_path(struct gmt_arena *arena, const char *entry, const char *folder)
{
	char start[8];
	const char *path =
		entry[0] == '/' ? entry : gmt_arena_printf(arena, "%s/%s", folder, entry);
	if (entry[0] == '~')
		return "the shell has not expanded its ~";
	if (gmt_file_read_start(path, start, sizeof(start)) < 0)
		return strerror(errno);
	if (!gmt_starts_with(start, "\177ELF") || !gmt_contains(gmt_basename(entry), ".so"))
		return "that is not the library";
	return NULL;
}

/* Only the loader knows all the places where it looks. */
static void preload_only(void *name)
{
	setenv("LD_PRELOAD", name, 1);
	unsetenv("GPUMEMTRACE_CHECK");
}

static const char *fault_of_name(const char *name)
{
	char *const arguments[] = { "/proc/self/exe", "--version", NULL };
	char output[256];
	gmt_checkup_execute(arguments, preload_only, (void *)name, output, sizeof(output));
	return gmt_starts_with(output, "gpumemtrace ")
		       ? NULL
		       : "it has no slash, so the loader searches the library path, and it is not there";
}

bool gmt_checkup_preload(struct gmt_checkup *checkup, const char *preload, const char *folder)
{
	size_t before = checkup->problems;
	if (gmt_checkup_names_library(preload) && strchr(preload, ' ') &&
	    access(preload, F_OK) == 0) {
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "LD_PRELOAD",
			"%s: the loader splits that at its spaces. gpumemtrace run copes with such a path.",
			preload);
		return true;
	}
	for (const char *at = preload; at && *(at += strspn(at, ": ")); at += strcspn(at, ": ")) {
		const char *entry =
			gmt_arena_printf(checkup->arena, "%.*s", (int)strcspn(at, ": "), at);
		/* The loader fills in $ORIGIN and $LIB. */
		if (!gmt_checkup_names_library(gmt_basename(entry)) || strchr(entry, '$'))
			continue;
		const char *fault = strchr(entry, '/')
					    ? fault_of_path(checkup->arena, entry, folder)
					    : fault_of_name(entry);
		if (fault)
			gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "LD_PRELOAD",
					"%s: %s. " RIGHT_WAY, entry, fault);
		else if (entry[0] != '/' && strchr(entry, '/'))
			gmt_checkup_say(
				checkup, GMT_HEALTH_WARNING, "LD_PRELOAD",
				"%s is relative, so a process that starts in another folder is not traced. " RIGHT_WAY,
				entry);
	}
	return checkup->problems > before;
}

static void check_variables(struct gmt_checkup *checkup, struct gmt_options *options)
{
	for (char **entry = environ; *entry; entry++) {
		const char *value = strchr(*entry, '=');
		const struct gmt_option *option = gmt_option_table;
		struct gmt_error error;
		if (!gmt_starts_with(*entry, PREFIX) || !value || !value[1])
			continue;
		const char *name =
			gmt_arena_printf(checkup->arena, "%.*s", (int)(value - *entry), *entry);
		while (option->flag && strcmp(option->variable, name) != 0)
			option++;
		if (!option->flag)
			gmt_checkup_say(checkup, GMT_HEALTH_NOTE, "setting",
					"%s is not a variable that the library reads", name);
		else if (gmt_options_set(options, option, value + 1, &error))
			gmt_checkup_say(checkup, GMT_HEALTH_FINE, "setting", "%s", *entry);
		else
			gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "setting", "%s: %s", name,
					error.text);
	}
}

/* The folder is made when first needed, so what counts is the nearest one above it that is there.
 */
static void check_folder(struct gmt_checkup *checkup, const char *wanted)
{
	const char *folder = gmt_file_absolute(checkup->arena, wanted);
	char *nearest = (char *)gmt_arena_copy(checkup->arena, folder);
	struct statvfs disk;
	for (char *slash; access(nearest, F_OK) != 0 && errno == ENOENT &&
			  (slash = strrchr(nearest, '/')) && nearest[1];)
		slash[slash == nearest] = '\0';
	char *probe = (char *)gmt_arena_printf(checkup->arena, "%s/.probe-XXXXXX", nearest);
	int fd = mkstemp(probe);
	int cause = fd < 0 || write(fd, "", 1) != 1 ? errno : 0;
	if (fd >= 0) {
		unlink(probe);
		close(fd);
	}
	if (cause)
		gmt_checkup_say(
			checkup, GMT_HEALTH_WARNING, "snapshots",
			"%s cannot be written: %s. Reports are still printed. GPUMEMTRACE_DIR names another folder.",
			folder, strerror(cause));
	else if (statvfs(nearest, &disk) == 0 && disk.f_blocks &&
		 (uint64_t)disk.f_bavail * disk.f_frsize < LITTLE_ROOM_BYTES)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "snapshots",
				"go to %s, where only %s is free", folder,
				gmt_size((uint64_t)disk.f_bavail * disk.f_frsize).text);
	else
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "snapshots", "go to %s", folder);
}

static void check_mailbox(struct gmt_checkup *checkup)
{
	int id = shmget(IPC_PRIVATE, sizeof(struct gmt_mailbox), IPC_CREAT | 0600);
	if (id < 0)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "dump, top",
				"will not work, as there is no System V shared memory: %s",
				strerror(errno));
	else
		shmctl(id, IPC_RMID, NULL);
}

void gmt_checkup_environment(struct gmt_checkup *checkup)
{
	struct gmt_options options;
	gmt_options_init(&options);
	check_variables(checkup, &options);
	check_folder(checkup, options.dir);
	check_mailbox(checkup);
}

enum { OLDEST_PYTHON = 9, NEWEST_PYTHON = 14 };

static void without_preload(void *unused)
{
	(void)unused;
	unsetenv("LD_PRELOAD");
}

void gmt_checkup_python(struct gmt_checkup *checkup, const char *path)
{
	static const char question[] =
		"import sys, platform\n"
		"kind = platform.python_implementation()\n"
		"if 't' in getattr(sys, 'abiflags', ''): kind = 'free-threaded ' + kind\n"
		"if hasattr(sys, 'getobjects'): kind = 'reference-tracing ' + kind\n"
		"print(kind + ' ' + platform.python_version())";
	/* With -I, no platform.py of the user's is imported. Python 2 refuses it. */
	char *const arguments[] = { (char *)path, "-I", "-S", "-c", (char *)question, NULL };
	char answer[256];
	int status = gmt_checkup_execute(arguments, without_preload, NULL, answer, sizeof(answer));
	long minor = gmt_starts_with(answer, "CPython 3.")
			     ? strtol(answer + strlen("CPython 3."), NULL, 10)
			     : 0;
	if (status != 0)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "Python",
				"%s does not run as Python 3: %s", path, answer);
	else if (minor >= OLDEST_PYTHON && minor <= NEWEST_PYTHON)
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "Python",
				"%s is %s, whose stacks can be read", path, answer);
	else
		gmt_checkup_say(
			checkup, GMT_HEALTH_WARNING, "Python",
			"%s is %s. Its memory is counted, but lines are named only for ordinary builds of CPython 3.%d to 3.%d.",
			path, answer, OLDEST_PYTHON, NEWEST_PYTHON);
}
