#pragma once

#include <sys/types.h>

#include "base/out.h"
#include "model/snapshot.h"

void gmt_snapshot_write(const struct gmt_snapshot *snapshot, struct gmt_out *out);

/* Writes to a temporary name beside `path` and renames, so that readers see all of a snapshot or
 * none. The file is private to the user. Returns 0 or an errno. */
int gmt_snapshot_save(const struct gmt_snapshot *snapshot, const char *path);

/* The same for any content, which the file is not replaced with if `out` has an error. */
typedef void gmt_content_writer(struct gmt_out *out, const void *data);
int gmt_write_whole(const char *path, mode_t mode, gmt_content_writer *write_content,
		    const void *data);
