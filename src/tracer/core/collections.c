#include "tracer/core/collections.h"

#include <stdatomic.h>

#include "tracer/core/fork.h"

static _Atomic uint64_t readings[GMT_MAX_COLLECTIONS];
static _Atomic uint64_t distinct_count;
static _Atomic uint64_t count;

static _Atomic uint64_t any_readings[GMT_MAX_COLLECTIONS];
static _Atomic uint64_t any_count;

void gmt_collections_add(uint64_t events)
{
	if (events > any_readings[any_count % GMT_MAX_COLLECTIONS])
		any_readings[++any_count % GMT_MAX_COLLECTIONS] = events;
}

uint64_t gmt_collections_latest_before(uint64_t events)
{
	uint64_t latest = 0;
	for (size_t i = 0; i < GMT_MAX_COLLECTIONS; i++)
		latest = gmt_max(latest, any_readings[i] < events ? any_readings[i] : 0);
	return latest;
}

void gmt_collections_add_full(uint64_t events)
{
	gmt_collections_add(events);
	uint64_t used = distinct_count;
	count++;
	if (used && events <= readings[(used - 1) % GMT_MAX_COLLECTIONS])
		return;
	readings[used % GMT_MAX_COLLECTIONS] = events;
	distinct_count = used + 1;
}

uint64_t gmt_collections_count(void)
{
	return count;
}

void gmt_collections_export(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	uint64_t used = distinct_count;
	if (!used || !GMT_RESERVE(arena, snapshot->full_collections, GMT_MAX_COLLECTIONS))
		return;
	for (uint64_t i = gmt_excess(used, GMT_MAX_COLLECTIONS); i < used; i++) {
		uint64_t events = readings[i % GMT_MAX_COLLECTIONS];
		if (events <= snapshot->events)
			snapshot->full_collections.items[snapshot->full_collections.count++] =
				events;
	}
}

GMT_AFTER_FORK(reset)
{
	distinct_count = 0;
	for (size_t i = 0; i < GMT_MAX_COLLECTIONS; i++)
		any_readings[i] = 0;
}
