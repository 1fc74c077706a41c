/* A site's record has the totals and history of one stack's memory of one kind on one GPU. Needs
 * the lock unless it says otherwise.
 *
 * Memory nests. The kernel driver's pages back the driver's pool, a buffer from that pool may back
 * a framework's pool, and tensors are carved from that. A site names the pool that it is
 * carved from and the pool that it backs, so each byte is counted once. */
#pragma once

#include "tracer/core/clock.h"
#include "tracer/ledger/gpus.h"
#include "tracer/ledger/history.h"
#include "tracer/ledger/piles.h"
#include "tracer/stacks/callsite.h"

struct gmt_site_key {
	struct gmt_callsite *callsite;
	struct gmt_gpu *gpu;
	struct gmt_pool_record *pool;
	struct gmt_pool_record *backs;
	enum gmt_kind kind;
};

struct gmt_site_record {
	struct gmt_site_record *next_of_callsite;
	struct gmt_site_record *next;
	const struct gmt_site_record *frozen; /* if it bears the serial of the present freeze */
	uint32_t frozen_serial;
	uint64_t collection_seen;
	uint64_t collection_bytes;
	bool always_export;
	uint32_t wanted_by; /* the serial of a snapshot that refers to it */
	uint32_t export_index;
	uint64_t free_bytes; /* scratch for the snapshot */
	const struct gmt_tag *tag;

	/* What goes into a snapshot, apart from the tag, the indexes and the floors. A tensor needs
	 * what lies from facts.bytes to history.floors, which gmt_site_prefetch() relies on. */
	struct gmt_site facts;
	struct gmt_site_key key;
	const struct gmt_site_record *predecessor; /* allocated just before our latest allocation */
	uint64_t peak_serial;
	uint64_t backward_seen;
	uint32_t work_seen;
	uint64_t operation_seen;
	struct gmt_lives lives;
	struct gmt_history history;

	struct gmt_high_shares high_shares; /* of live memory only */
	struct gmt_clearings clearings;
};

/* Finds or adds. NULL, with the loss counted, if the key has no GPU or memory runs out. */
struct gmt_site_record *gmt_site_get(struct gmt_site_key key);

/* Puts a label, interned or constant, in the site's tag. The site may be NULL. */
void gmt_site_label(struct gmt_site_record *site, const char *label, bool own);

/* The same for the tensors of a pool that is known by its name. */
struct gmt_site_record *gmt_site_of_tensors(struct gmt_callsite *callsite, struct gmt_gpu *gpu,
					    enum gmt_pool_kind kind, const char *pool);

/* Makes coming changes to this call site's newest site quicker. */
void gmt_site_prefetch(const struct gmt_callsite *callsite);

/* When a change happened, and what its thread was doing. */
struct gmt_moment {
	uint64_t ms;
	uint64_t collection;		     /* as in gmt_thread */
	const struct gmt_callsite *previous; /* of the thread's allocation before this one */
};

/* Until it is called with NULL, changes are entered as of this moment instead of the present. */
void gmt_sites_replay(const struct gmt_moment *moment);
uint64_t gmt_sites_now_ms(void);

void gmt_site_allocate(struct gmt_site_record *site, uint64_t bytes);
void gmt_site_free(struct gmt_site_record *site, uint64_t bytes);
/* Takes back a gmt_site_free(), or corrects an estimate: it is no event in the history. */
void gmt_site_adjust(struct gmt_site_record *site, int64_t bytes, int count);

/* Lets one reader see the sites as they are now, while the program goes on. A record is copied only
 * if it is about to change, by whichever thread changes it, so until the thaw the arena needs the
 * lock too. Each GPU in use gets its `frozen` copy at once. Returns the number of sites. */
size_t gmt_sites_freeze(struct gmt_arena *arena);
void gmt_sites_thaw(void);

/* The reader calls this for each site. Now and then it lets the lock go for a moment. */
void gmt_sites_give_way(void);

/* After NULL the first, and NULL after the last that there was. It gives way too. */
struct gmt_site_record *gmt_sites_next_frozen(const struct gmt_site_record *site);

/* The record as it was at the freeze, if there is one. Good while the lock is held. */
const struct gmt_site_record *gmt_site_frozen(const struct gmt_site_record *site);

/* The site's facts as of the freeze, or else now, and its history up to the given tick. */
void gmt_site_read(const struct gmt_site_record *site, uint64_t now, struct gmt_site *facts,
		   struct gmt_history *history);

/* If set, it is called under the lock with each change in live bytes, by whichever thread enters
 * that. A forked child has none. */
extern void (*gmt_sites_observer)(const struct gmt_site_key *key, int64_t bytes);

/* Oldest first, through `next`. */
struct gmt_site_record *gmt_sites_first(void);

/* When each window began, in milliseconds since the first event, and the same for the last event.
 */
uint64_t gmt_sites_read_times(uint64_t now, struct gmt_history *times);

/* Goes up with every change, so that an idle process writes no checkpoints. */
uint64_t gmt_sites_changes(void);
