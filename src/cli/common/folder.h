/* What lies in a folder of snapshots. */
#pragma once

#include "base/log.h"
#include "model/run_record.h"

/* A file that is ours by its name or its first bytes, and cannot be read. */
struct gmt_unreadable {
	const char *path;
	const char *reason; /* names the file */
	double time;	    /* when it was written */
	bool is_anothers;   /* it is private to another user */
};

struct gmt_folder {
	GMT_LIST(struct gmt_snapshot) headers; /* as gmt_snapshot_peek() reads them */
	GMT_LIST(struct gmt_run_record) records;
	GMT_LIST(struct gmt_unreadable) unreadables;
	const char *foreign; /* why some other JSON file, such as a report, is no snapshot */
};

bool gmt_folder_read(struct gmt_arena *arena, const char *path, struct gmt_folder *folder,
		     struct gmt_error *error);

/* Whether the process belongs to a run that was rejected against its folder's baseline. */
bool gmt_folder_rejects(const struct gmt_folder *folder, const struct gmt_process *process);

/* Whether its command has since been run again, under the same name. */
bool gmt_folder_supersedes(const struct gmt_folder *folder, const struct gmt_process *process);

/* Whether the record is that of a run which has been repeated in that way. */
bool gmt_folder_repeats(const struct gmt_folder *folder, const struct gmt_run_record *record);

/* Saves the record if it says anything that the snapshots do not, and otherwise removes an earlier
 * version of it. Makes no folder. Returns 0 or an errno. */
int gmt_folder_keep_record(struct gmt_arena *arena, const char *path,
			   const struct gmt_run_record *record, bool is_named);
