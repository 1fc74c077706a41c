/* The tracer's own threads. They block every signal, and do not take over what the program has set
 * for its own: a small stack, a locale, floating-point traps. */
#pragma once

#include <semaphore.h>

#include "base/util.h"

/* It may be the first member of a larger struct, and must outlive the thread. */
struct gmt_task {
	void (*run)(struct gmt_task *task);
};

/* Starts a detached thread, for which libc calls the program's malloc. */
bool gmt_spawn(struct gmt_task *task);

/* A thread that stays, and does one job at a time for one other. Zero it in a forked child. */
struct gmt_worker {
	struct gmt_task task;
	void (*set_up)(void); /* optional, and the only member that is the owner's to set */
	void (*work)(void *data);
	void *data;
	sem_t asked;
	sem_t done;
	bool is_late;
};

/* Optional, since the first job starts it too. False if there can be no thread. */
bool gmt_worker_start(struct gmt_worker *worker);

/* Waits for at most `wait_s`, or with 0 for as long as it takes. False if this job or the one
 * before it is still running. If there can be no thread, the caller does the work. */
bool gmt_worker_run(struct gmt_worker *worker, void (*work)(void *data), void *data, long wait_s);

/* How many of them are running. */
uint32_t gmt_spawn_count(void);
