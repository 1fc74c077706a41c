#pragma once

#include <sys/types.h>

#include "base/out.h"
#include "model/run_record.h"
#include "model/snapshot.h"

void gmt_snapshot_write(const struct gmt_snapshot *snapshot, struct gmt_out *out);

/* Writes to a temporary name beside `path` and renames, so that readers see all of a snapshot or
 * none. The file is private to the user. Returns 0 or an errno. */
int gmt_snapshot_save(const struct gmt_snapshot *snapshot, const char *path);

int gmt_run_record_save(const struct gmt_run_record *record, const char *path);

/* Where in the folder its snapshot with this trigger goes. False if there is no room for that. */
bool gmt_snapshot_name(char *path, size_t room, const char *folder,
		       const struct gmt_snapshot *snapshot, enum gmt_trigger trigger);

/* The same for any content, which the file is not replaced with if `out` has an error. */
typedef void gmt_content_writer(struct gmt_out *out, const void *data);
int gmt_write_whole(const char *path, mode_t mode, gmt_content_writer *write_content,
		    const void *data);
