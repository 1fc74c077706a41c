/* Things that happened rather than things that are held: bad frees, requests that failed, and the
 * program's marks. Each kind is merged by stack or name, and bounded. Needs the lock. */
#pragma once

#include "tracer/ledger/blocks.h"

enum { GMT_MAX_SHARES = 12, GMT_MAX_FAILURE_SITES = 1024, GMT_MAX_NEIGHBOURS = 8 };

struct gmt_bad_free_record {
	struct gmt_bad_free facts;
	struct gmt_callsite *callsite;
	struct gmt_callsite *allocation;
	struct gmt_callsite *first_free;
};

struct gmt_failure_record {
	struct gmt_failure facts; /* its lists point into this record */
	struct gmt_callsite *callsite;
	struct gmt_gpu *gpu;
	const struct gmt_thread *thread; /* while its next allocation could be a retry */
	uint64_t latest_request_bytes;
	struct gmt_pool_record *pool; /* that refused it, or NULL */
	bool wants_state;
	uint64_t waiting_thread; /* a pthread_t, while it waits without the GIL for a census */

	/* For facts.sites, and on the heap. A record that is used again keeps them. */
	struct gmt_site_share {
		struct gmt_share share;
		struct gmt_site_record *site;
	} * sites;

	struct gmt_share shares[GMT_MAX_SHARES];
	struct gmt_site_record *share_sites[GMT_MAX_SHARES];
	struct gmt_neighbour neighbours[GMT_MAX_NEIGHBOURS];
};

struct gmt_incidents {
	struct gmt_bad_free_record bad_frees[64];
	size_t bad_free_count;
	struct gmt_failure_record failures[16];
	size_t failure_count;
	struct gmt_mark marks[128];
	size_t mark_count;
	uint64_t changes;
	bool is_spilling; /* the latest failure under an adapter that may spill was overcome */
};

struct gmt_incidents *gmt_incidents(void);

/* The driver refused to free `key`. `known` is the live block of that key, if there is one. */
void gmt_incidents_bad_free(uint64_t key, const struct gmt_block *known,
			    struct gmt_callsite *callsite);

/* A request failed. Returns its record, or NULL if there is no room for another stack. */
struct gmt_failure_record *gmt_incidents_failed(struct gmt_callsite *callsite, struct gmt_gpu *gpu,
						uint64_t bytes);

/* The calling thread's request was met. If it repeats one that just failed, from the same line,
 * then an allocator has recovered and the failure is withdrawn. */
void gmt_incidents_succeeded(const struct gmt_callsite *callsite, uint64_t bytes);

void gmt_incidents_mark(const char *name);
