/* What /proc/PID/stat says of a process. It uses neither malloc nor a stdio stream. */
#pragma once

#include <stdint.h>

/* The pid that means the caller, also where /proc belongs to another pid namespace. */
enum { GMT_PROC_SELF = -1 };

struct gmt_proc_stat {
	long pid;
	char state; /* the letter that ps shows, or 0 if there is no such process */
	long parent;
	long group;
	long session;
	long start_ticks;	  /* since boot */
	uint64_t ignored_signals; /* signal N is bit N - 1 */
	uintptr_t heap_start;	  /* 0 for another user's process */
};

/* If the file cannot be read, every field but the pid is 0. */
struct gmt_proc_stat gmt_proc_stat(long pid);
