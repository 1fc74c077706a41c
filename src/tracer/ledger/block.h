/* The record of one live allocation, and what it says of its use. Nothing here needs the lock. */
#pragma once

#include "base/util.h"

struct gmt_block {
	uint64_t address; /* 0 for a handle that is not mapped */
	uint64_t bytes;
	uint64_t born_ms : 40;
	uint64_t birth : 24; /* its place among the recent changes, or 0: see ledger/recent.h */
	uint64_t born_event; /* the clock, counting its own allocation */
	union {
		uint64_t used_event; /* the clock when it was last named, or 0: see ledger/use.h */
		uint64_t request_bytes; /* of the block that a segment was taken for, or 0 */
	};
	struct gmt_site_record *site;
	uint32_t context; /* whose destruction frees it, or 0 */
	uint32_t period;  /* in which it was allocated */
	uint32_t pass;	  /* its site's count of bursts at its birth */
	uint16_t references;
	bool is_page : 1;   /* joins up with its neighbours */
	bool is_carved : 1; /* goes with its segment, if its allocator has not freed it by then */
	bool from_capture : 1; /* made while a graph was being captured */
	bool capture_failed : 1;
	bool stream_is_dead : 1; /* it is a segment, and the only stream that could reuse it is gone
				  */
	bool is_private : 1;	 /* in a snapshot's copy: it is a segment of a private pool */
	bool free_unseen : 1;	 /* a static runtime may swallow its last cudaFree */
	bool static_owner : 1;	 /* and a static object points to it, so that is likely */
	bool is_watched : 1;	 /* its address is looked for in what the GPU is given */
	bool is_hidden : 1;	 /* it can also be used without that */
	bool colour : 1;	 /* blocks.c's own */
};

/* Whether we would have seen it if anything had used the block after its used_event. If not,
 * used_event is only a lower bound. */
bool gmt_use_is_known(const struct gmt_block *block);

enum gmt_idleness { GMT_IDLENESS_UNKNOWN, GMT_IDLENESS_BUSY, GMT_IDLENESS_IDLE };

/* Whether it is older than this moment and has not been used since. */
enum gmt_idleness gmt_use_idleness(const struct gmt_block *block, uint64_t since_event);

/* Work ran that may have used any block. UINT64_MAX means from now on. */
void gmt_use_miss(uint64_t event);
