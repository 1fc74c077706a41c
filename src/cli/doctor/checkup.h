/* The doctor's checks, and how they say what they found. */
#pragma once

#include "base/arena.h"
#include "base/out.h"

enum gmt_health {
	GMT_HEALTH_FINE,
	GMT_HEALTH_NOTE,
	GMT_HEALTH_WARNING, /* less will be seen, or this may be the cause */
	GMT_HEALTH_PROBLEM, /* nothing will be traced */
};

struct gmt_checkup {
	struct gmt_arena *arena;
	struct gmt_out out;
	bool is_aside;	 /* to another command's output: only what is wrong, and nothing is run */
	bool may_launch; /* the program has arguments, and so may only be starting another */
	size_t warnings;
	size_t problems;
};

void gmt_checkup_say(struct gmt_checkup *checkup, enum gmt_health health, const char *topic,
		     const char *format, ...) GMT_PRINTF(4, 5);

/* Runs a program for a limited time, and returns its status as from waitpid(), or -1 if time ran
 * out. `prepare`, if not NULL, is called in the child. Only the first line of its output is kept.
 */
int gmt_checkup_execute(char *const *arguments, void (*prepare)(void *data), void *data,
			char *output, size_t room);

/* Whether that LD_PRELOAD, which may be NULL, names the library. */
bool gmt_checkup_names_library(const char *preload);

/* Says why the loader would pass over the library in that LD_PRELOAD, for a process in that folder.
 * Returns whether it found a reason. */
bool gmt_checkup_preload(struct gmt_checkup *checkup, const char *preload, const char *folder);

/* The variables, the output folder and shared memory. */
void gmt_checkup_environment(struct gmt_checkup *checkup);

/* The library, the driver and the GPUs, by tracing a small program. */
void gmt_checkup_machine(struct gmt_checkup *checkup);

void gmt_checkup_python(struct gmt_checkup *checkup, const char *path);

/* Whether the frameworks that this Python would import have what the tracer hooks. */
void gmt_checkup_packages(struct gmt_checkup *checkup, const char *python);

/* The file that a shell would run for the name, or NULL. */
const char *gmt_checkup_find_program(struct gmt_arena *arena, const char *name);

/* Says why nothing can be preloaded into the binary, and returns whether that is so. */
bool gmt_checkup_binary(struct gmt_checkup *checkup, enum gmt_health health, const char *path,
			const char *name);

/* Looks at a command line without running it. False if there is no such program. */
bool gmt_checkup_command(struct gmt_checkup *checkup, char *const *arguments);

void gmt_checkup_process(struct gmt_checkup *checkup, long pid);
void gmt_checkup_snapshots(struct gmt_checkup *checkup, const char *path);
