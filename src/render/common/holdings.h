/* A process's memory as one flat list, for the formats that draw or add up all of it. */
#pragma once

#include "analysis/common/roles.h"
#include "analysis/job.h"

/* Continues enum gmt_category. */
enum { GMT_CATEGORY_UNEXPLAINED = GMT_CATEGORY_UNCHARGED + 1 };

struct gmt_holding {
	uint32_t category;
	uint32_t device;
	uint32_t stack;
	enum gmt_role role;	     /* other unless it is live */
	const struct gmt_site *site; /* NULL for a reserve, and for what is unexplained */
	const struct gmt_finding *finding;
	const char *what; /* "tensors", "cuBLAS workspace", "reserve of the pool torch" */
	bool is_counted;  /* `what` is a plural that a count can precede */

	uint64_t bytes;
	uint64_t count;
	uint64_t peak_bytes; /* when its GPU's live memory was at its highest */
	uint64_t peak_count;
	uint64_t failure_bytes; /* at gmt_shown_failure() */
	uint64_t failure_count;
};

struct gmt_holdings {
	struct gmt_holding *items;
	size_t count;
};

/* The sites come first, under their own indexes. One that has several roles is there with its
 * largest, and has further holdings after them all. Those that are charged add up to each GPU's
 * total, unless its unexplained part is negative. */
struct gmt_holdings gmt_holdings(struct gmt_arena *arena, const struct gmt_member *member);

struct gmt_holding gmt_holding_of_site(struct gmt_arena *arena, const struct gmt_site *site);
struct gmt_holding gmt_holding_of_pool(struct gmt_arena *arena, const struct gmt_pool *pool);

const char *gmt_holding_category(const struct gmt_holding *holding);

/* The failure that pictures of this GPU show, or NULL if none has its sites. */
const struct gmt_failure *gmt_shown_failure(const struct gmt_snapshot *snapshot, uint32_t device);
