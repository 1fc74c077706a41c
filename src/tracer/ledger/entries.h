/* What the journal's entries hold, and how each changes the ledger. */
#pragma once

#include "tracer/ledger/lanes.h"

enum gmt_change_kind {
	GMT_TENSOR_MADE,
	GMT_BUFFER_MADE,
	GMT_TENSOR_FREED,
	GMT_BUFFER_FREED,
	GMT_LAUNCHED, /* this and the next are followed by the words that they name */
	GMT_NAMED,
	GMT_WAITED,
	GMT_BACKWARD_EDGE,
};

enum gmt_naming {
	GMT_NAMING_PLAIN,
	GMT_NAMING_STORED,  /* for gmt_use_hide() */
	GMT_NAMING_PARTIAL, /* if none is in a block, the work found its addresses elsewhere */
	GMT_NAMING_REPLAY,  /* the one word is an executable graph */
};

struct gmt_made {
	struct gmt_entry head;
	union {
		const char *pool; /* of a tensor */
		struct gmt_pool_record *pool_record;
	};
	uint64_t address;
	uint64_t bytes;
	struct gmt_callsite *callsite;
	const struct gmt_callsite *previous;
	uint64_t ms;
};

struct gmt_freed {
	struct gmt_entry head;
	union {
		const char *pool; /* of a tensor */
		struct gmt_receipt *receipt;
	};
	uint64_t address;
	uint64_t collection;
	struct gmt_callsite *callsite; /* a tensor's entry ends before it */
};

/* Needs the lock. */
void gmt_entries_enter(const struct gmt_entry *const *entries, size_t count);
