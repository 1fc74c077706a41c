#pragma once

#include "base/out.h"
#include "model/snapshot.h"

void gmt_snapshot_write(const struct gmt_snapshot *snapshot, struct gmt_out *out);

/* Writes to a temporary name beside `path` and renames, so that readers see all of a snapshot or
 * none. The file is private to the user. Returns 0 or an errno. */
int gmt_snapshot_save(const struct gmt_snapshot *snapshot, const char *path);
