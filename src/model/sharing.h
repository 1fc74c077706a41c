/* Keeps one copy of the texts, frames and lists of numbers that snapshots have in common. The ranks
 * of a job run the same code, so they differ in little but their figures. */
#pragma once

#include "model/snapshot.h"

/* Zeroed but for its arena, it is empty. If memory runs out, the arena says so. */
struct gmt_sharing {
	struct gmt_arena *arena; /* where the copies go */
	struct gmt_shared *slots;
	size_t room;
	size_t count;
	/* Most of a snapshot is in the same place as in the one before, and needs no look-up. */
	struct gmt_snapshot latest;
};

/* Moves everything but the list of frames, which may then still be located. */
void gmt_sharing_take(struct gmt_sharing *sharing, struct gmt_snapshot *snapshot);

/* Moves the frames. After this nothing is left in the snapshot's old arena, and its frames may
 * not be changed. */
void gmt_sharing_take_frames(struct gmt_sharing *sharing, struct gmt_snapshot *snapshot);

/* The copies stay. */
void gmt_sharing_finish(struct gmt_sharing *sharing);
