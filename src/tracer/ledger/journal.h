/* Pools' blocks, stream-ordered buffers and work on their way into the ledger.
 *
 * Entering one block takes dozens of cache lines, all cold by the time of the next. So a hook only
 * writes down what happened, and the service thread enters thousands of changes at a time.
 *
 * gmt_ledger_lock() enters all that are waiting, in the order in which they
 * happened. Its caller therefore sees the ledger as if there were no journal. Each thread's
 * part has a fixed size: a hook that finds it full takes the lock itself, and nothing is dropped.
 */
#pragma once

#include "tracer/core/thread.h"
#include "tracer/ledger/backward.h"
#include "tracer/ledger/sites.h"

struct gmt_pool_block {
	const char *pool; /* as for gmt_gpu_pool(), and so is `kind` */
	uint64_t address;
	uint64_t bytes;
	struct gmt_callsite *callsite;
	uint16_t ordinal;
	uint8_t kind;
	bool is_carved;
};

/* These two may take the lock, and keep errno. They return true when gmt_journal_enter() has become
 * worth calling. A free comes to nothing unless that pool has a block there. */
bool gmt_journal_allocated(const struct gmt_pool_block *block);
bool gmt_journal_freed(const char *pool, uint64_t address);

/* From a stream-ordered pool of the driver's. */
struct gmt_pool_buffer {
	struct gmt_pool_record *pool;
	uint64_t address;
	uint64_t bytes;
	struct gmt_callsite *callsite;
	enum gmt_kind kind; /* a live one */
	bool is_own;	    /* as for gmt_site_label() */
	bool free_unseen;
};

/* The same for those. A free is written before the driver is asked, and gets a receipt as in
 * ledger/frees.h. If it gets none, nothing was written. */
struct gmt_receipt;
bool gmt_journal_buffer_allocated(const struct gmt_pool_buffer *buffer);
bool gmt_journal_buffer_freed(uint64_t address, struct gmt_callsite *callsite,
			      struct gmt_receipt **receipt);

/* The same for the edges of a backward pass, for a launch that names nothing, and for a wait. */
bool gmt_journal_backward(enum gmt_backward_event event);
bool gmt_journal_launched(void);
bool gmt_journal_waited(void);

/* Takes the lock and brings the ledger up to date. Wherever ledger/ says that it needs the lock,
 * it means this. gmt_unlock() ends it. */
void gmt_ledger_lock(void);

/* Both, for no other purpose. */
void gmt_journal_enter(void);
