/* Reads and validates snapshots. After success every index is in range and no stack is a cycle.
 * Errors name the file and the cause. Only the command has this: it needs Jansson. */
#pragma once

#include "base/log.h"
#include "model/run_record.h"
#include "model/snapshot.h"

bool gmt_snapshot_parse(struct gmt_arena *arena, const char *path, const char *text, size_t length,
			struct gmt_snapshot *snapshot, struct gmt_error *error);

/* The file's text stays in the arena too. */
bool gmt_snapshot_load(struct gmt_arena *arena, const char *path, struct gmt_snapshot *snapshot,
		       struct gmt_error *error);

bool gmt_run_record_load(struct gmt_arena *arena, const char *path, struct gmt_run_record *record,
			 struct gmt_error *error);

/* Fills in the process, time, sequence, trigger and ending only, from the first line if it can. */
bool gmt_snapshot_peek(struct gmt_arena *arena, const char *path, struct gmt_snapshot *snapshot,
		       struct gmt_error *error);
