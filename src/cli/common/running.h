/* The processes on this machine, and the mailboxes of those that are traced. */
#pragma once

#include "base/arena.h"
#include "base/log.h"
#include "base/mailbox.h"
#include "base/proc.h"

struct gmt_running {
	long pid;
	bool is_foreign; /* another user's */
	bool is_preloaded;
	bool has_driver;	  /* libcuda is loaded */
	bool has_mailbox;	  /* it has used CUDA, and we can reach it */
	bool has_distant_mailbox; /* one in another IPC namespace, as it seems */
	int mailbox_id;
};

struct gmt_running_list {
	struct gmt_running *items;
	size_t count;
};

bool gmt_running_parse_pid(const char *text, long *pid, struct gmt_error *error);

bool gmt_running_descends_from(long pid, long ancestor);

/* Reads the process's memory map, which holds up its own calls of mmap for a moment. */
struct gmt_running gmt_running_inspect(long pid);

/* The user's traced processes that have used CUDA, by pid: all of them if `root` is 0, and
 * otherwise that one and its descendants. Those in `known`, which may be NULL, are not inspected
 * again. */
struct gmt_running_list gmt_running_find(struct gmt_arena *arena, long root,
					 const struct gmt_running_list *known);

/* The mailbox, to be given back with shmdt(). NULL once the process has ended or called exec. */
struct gmt_mailbox *gmt_running_attach(const struct gmt_running *process);

/* False if there is no such process, or it is another user's. */
bool gmt_running_is_ours(long pid, struct gmt_error *error);

/* Says why neither the process nor one under it has a mailbox. */
void gmt_running_explain(long pid);
