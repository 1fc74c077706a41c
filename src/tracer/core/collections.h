/* When a tracing collector last looked at every object. Until it has, memory that was dropped
 * cannot be told from memory that is kept. */
#pragma once

#include "model/snapshot.h"

/* Whatever was garbage at this reading of the event clock has now been found. Takes no lock, since
 * the collector may have stopped a thread that holds it. For one thread at a time. */
void gmt_collections_add_full(uint64_t events);

/* The same for any collection, full or not. Only the latest few are remembered. */
void gmt_collections_add(uint64_t events);
uint64_t gmt_collections_latest_before(uint64_t events);

/* How many full ones there have been. */
uint64_t gmt_collections_count(void);

void gmt_collections_export(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
