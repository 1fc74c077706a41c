/* An account is a site while the process runs: the totals and history of one stack's memory of
 * one kind on one GPU. Needs the lock unless it says otherwise.
 *
 * Memory nests. The kernel driver's pages back the driver's pool, a buffer from that pool may back
 * a framework's pool, and tensors are carved from that. An account names the pool that it is
 * carved from and the pool that it backs, so each byte is counted once. */
#pragma once

#include "tracer/core/clock.h"
#include "tracer/ledger/gpus.h"
#include "tracer/ledger/history.h"
#include "tracer/stacks/callsite.h"

struct gmt_account_key {
	struct gmt_origin *origin;
	struct gmt_gpu *gpu;
	struct gmt_reservoir *pool;
	struct gmt_reservoir *backs;
	enum gmt_kind kind;
};

struct gmt_account {
	struct gmt_account_key key;
	struct gmt_account *next_of_origin;
	struct gmt_account *next;
	const struct gmt_account *predecessor; /* allocated just before our latest allocation */

	uint64_t peak_serial;
	uint32_t work_seen;
	uint64_t piece_seen;
	uint64_t collection_seen;
	uint64_t collection_bytes;
	bool always_export;
	uint32_t export_index;
	uint64_t idle_bytes; /* scratch for the snapshot */

	/* What goes into a snapshot, apart from the indexes and floors. */
	struct gmt_site facts;
	struct gmt_history history;
};

/* Finds or adds. NULL, with the loss counted, if the key has no GPU or memory runs out. */
struct gmt_account *gmt_account_get(struct gmt_account_key key);

struct gmt_account *gmt_account_of_tensors(struct gmt_origin *origin, struct gmt_gpu *gpu,
					   struct gmt_reservoir *pool);

/* Makes coming changes to this origin's newest account quicker. */
void gmt_account_prefetch(const struct gmt_origin *origin);

/* When a change happened, and what its thread was doing. */
struct gmt_moment {
	uint64_t events; /* the clock, which an allocation then steps */
	uint64_t ms;
	uint32_t launches;		   /* only ever compared, so it may wrap */
	uint64_t collection;		   /* as in gmt_thread */
	const struct gmt_origin *previous; /* of the thread's allocation before this one */
};

/* Until it is called with NULL, changes are entered as of this moment instead of the present. */
void gmt_accounts_replay(struct gmt_moment *moment);
uint64_t gmt_accounts_now_ms(void);

void gmt_account_allocate(struct gmt_account *account, uint64_t bytes);
void gmt_account_free(struct gmt_account *account, uint64_t bytes);
/* Takes back a gmt_account_free(), or corrects an estimate: it is no event in the history. */
void gmt_account_adjust(struct gmt_account *account, int64_t bytes, int count);

/* The account's facts as of now, and its history up to the given tick. */
void gmt_account_read(const struct gmt_account *account, uint64_t now, struct gmt_site *facts,
		      struct gmt_history *history);

/* If set, it is called with each change in live bytes, by whichever thread enters that. */
extern void (*gmt_accounts_observer)(const struct gmt_account_key *key, int64_t bytes);

/* Oldest first, through `next`. */
struct gmt_account *gmt_accounts_first(void);

/* When each window began, in milliseconds since the first event, and the same for the last event.
 */
uint64_t gmt_accounts_read_times(uint64_t now, struct gmt_history *times);

/* Goes up with every change, so that an idle process writes no checkpoints. */
uint64_t gmt_accounts_changes(void);

/* Starts the books again, for a forked child. */
void gmt_accounts_forget(void);
