/* What changed between two sets of snapshots, by the user's line and by pool. */
#pragma once

#include "analysis/common/breakdown.h"
#include "analysis/common/roles.h"
#include "base/map.h"

enum gmt_diff_side { GMT_DIFF_BEFORE, GMT_DIFF_AFTER };

struct gmt_change {
	enum gmt_category category;
	/* Where it is, on the later side if it is there. */
	const struct gmt_snapshot *snapshot;
	const struct gmt_site *site; /* NULL for a pool's reserve */
	const struct gmt_pool *pool;
	struct gmt_place place;
	uint64_t largest_bytes;
	uint64_t group; /* the lines of one group may be each other's counterparts */

	uint64_t bytes[2];
	uint64_t count[2];
	/* A line is not split by role, since one side may know more of roles than the other. */
	struct gmt_roles roles[2];

	/* While a side is being added: what the processes since `turn` have here. */
	size_t turn;
	uint64_t turn_bytes;
	uint64_t turn_count;
	struct gmt_roles turn_roles;
};

struct gmt_diff {
	/* Match by line number. Otherwise by function and operation, and among the lines that share
	 * those by order and size, which survives edits. */
	bool by_line;
	bool at_peak;
	bool parts_workspaces; /* a library's workspace is apart from the line that it came with */

	size_t processes[2];
	struct gmt_breakdown sums[2];
	/* The highest of any process on one GPU. */
	uint64_t peak_total_bytes[2];
	uint64_t peak_live_bytes[2];
	struct gmt_roles roles[2]; /* of the sums' live bytes */
	struct gmt_roles peak_roles[2];
	GMT_LIST(struct gmt_change) changes;
	/* The same for the moment of each side's live peak, or NULL. It is the caller's to set. */
	const struct gmt_diff *peaks;

	size_t turn;
	struct gmt_map indexes;
};

/* All of the earlier side comes first. */
void gmt_diff_add(struct gmt_arena *arena, struct gmt_diff *diff,
		  const struct gmt_snapshot *snapshot, enum gmt_diff_side side);

/* The same for a process that ran at another time than those, and so comes after them. It is not
 * added to them: a line counts with the most that it held at once. */
void gmt_diff_add_apart(struct gmt_arena *arena, struct gmt_diff *diff,
			const struct gmt_snapshot *snapshot, enum gmt_diff_side side);

/* Matches the sides, drops what did not change and puts the largest changes first. Nothing can be
 * added after it. */
void gmt_diff_finish(struct gmt_diff *diff);

/* Of a finished diff, the site that rose, or fell, the most. NULL if none did. */
const struct gmt_change *gmt_diff_largest(const struct gmt_diff *diff, bool rose);

/* The role that moved furthest in the direction of the change. */
enum gmt_role gmt_change_role(const struct gmt_change *change);

static inline int64_t gmt_change_bytes(const struct gmt_change *change)
{
	return (int64_t)(change->bytes[GMT_DIFF_AFTER] - change->bytes[GMT_DIFF_BEFORE]);
}
