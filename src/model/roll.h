/* The roll: how whoever gates a run learns which processes used CUDA and what each concluded,
 * whatever happens to their files.
 *
 * Its keeper is `gpumemtrace run`, or the outermost process under GPUMEMTRACE_CHECK. It is System V
 * shared memory, which a process finds by its maker's being an ancestor. So it takes no variable,
 * descriptor, signal or thread, no limit on files applies to it, and nobody waits for anybody.
 *
 * A process signs it when it first uses CUDA, and leaves a copy of its exit snapshot there. Root's
 * children may become other users, so root keeps a second roll that anyone may sign. That one takes
 * no snapshots, only verdicts, and nothing that is read from it can be trusted. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"
#include "model/snapshot.h"

/* Comes first on the command line by which a keeper asks the command for its verdict, and is
 * followed by "PID,START_MICROSECONDS,IS_NAMED". */
#define GMT_KEEPER_FLAG "--keeper"

enum { GMT_MAX_ROLLS = 8, GMT_ROLL_ENTRIES = 16384 };

struct gmt_roll_entry {
	_Atomic uint32_t pid; /* set last, so 0 means that the rest is not there yet */
	_Atomic uint32_t has_ended;
	double start_time;
	uint32_t copy_offset;
	uint32_t copy_bytes;
	uint32_t has_verdict;
	uint32_t status; /* enum gmt_status */
	char command[64];
	char reason[160]; /* for that status */
};

/* Those that one process keeps or has signed. Zeroed, there is none. */
struct gmt_rolls {
	struct gmt_roll_handle {
		struct gmt_roll *roll;
		int id;
		bool takes_copies;
		struct gmt_roll_entry *own; /* NULL for the keeper, and in a roll that was full */
	} items[GMT_MAX_ROLLS];
	size_t count;
};

/* Makes rolls that go when this process and those that signed them do. */
void gmt_rolls_create(struct gmt_rolls *rolls);

/* Makes rolls that outlast an exec, unless this process has them from before one, and leaves them
 * unmapped. Those of a keeper that was killed are removed by the next. Returns when they were made,
 * which is now if there can be none. */
double gmt_rolls_create_lasting(void);
void gmt_rolls_open_lasting(struct gmt_rolls *rolls, long keeper);
void gmt_rolls_remove(const struct gmt_rolls *rolls);

/* Signs the rolls of this process and of all its ancestors. */
void gmt_rolls_sign(struct gmt_rolls *rolls, const struct gmt_process *process);

/* Leaves the snapshot without its buffers. False if some roll could not take it, and so needs a
 * verdict instead. */
bool gmt_rolls_leave_copy(const struct gmt_rolls *rolls, const struct gmt_snapshot *snapshot);
void gmt_rolls_leave_verdict(const struct gmt_rolls *rolls, enum gmt_status status,
			     const char *reason);

struct gmt_signer {
	uint32_t pid;
	double start_time;
	const char *command;
	bool has_ended;
	const char *copy; /* NULL if it left none; has no NUL at its end */
	size_t copy_bytes;
	bool has_verdict;
	enum gmt_status status;
	const char *reason;
};

struct gmt_signers {
	struct gmt_signer *items;
	size_t count;
	size_t unlisted_count; /* for whom there was no room */
};

struct gmt_signers gmt_rolls_read(struct gmt_arena *arena, const struct gmt_rolls *rolls);
