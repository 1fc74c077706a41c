#include "cli/common/folder.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "model/reader.h"
#include "model/schema.h"
#include "model/writer.h"

/* Of the ways to pack a file, only gzip is read. */
static bool is_packed(const char *path)
{
	const char *suffix = strstr(gmt_basename(path), GMT_SNAPSHOT_SUFFIX ".");
	return suffix && GMT_ANY_OF(gmt_same_text, suffix + strlen(GMT_SNAPSHOT_SUFFIX "."), "bz2",
				    "xz", "zst", "lz4", "lz", "lzma", "lzo", "br", "zip", "7z", "Z",
				    "tar", "tgz", "tar.gz");
}

static bool claims_to_be_ours(const char *path)
{
	char start[256];
	gmt_file_read_start(path, start, sizeof(start));
	return gmt_contains(gmt_basename(path), GMT_SNAPSHOT_SUFFIX) ||
	       gmt_ends_with(path, GMT_RUN_RECORD_SUFFIX) || strstr(start, GMT_FORMAT_NAME);
}

static bool read_file(struct gmt_arena *arena, const char *path, const struct stat *status,
		      struct gmt_folder *folder, struct gmt_error *error)
{
	struct gmt_snapshot header;
	struct gmt_run_record record;
	if (!S_ISREG(status->st_mode))
		return gmt_fail(error, "%s: not a file, or a link that leads nowhere", path);
	if (is_packed(path))
		return gmt_fail(error, "%s: the snapshot is compressed; unpack it, or use gzip",
				path);
	if (gmt_ends_with(path, GMT_RUN_RECORD_SUFFIX))
		return gmt_run_record_load(arena, path, &record, error) &&
		       GMT_PUSH(arena, folder->records, record);
	return gmt_snapshot_peek(arena, path, &header, error) &&
	       GMT_PUSH(arena, folder->headers, header);
}

static void add_file(struct gmt_arena *arena, const char *path, struct gmt_folder *folder)
{
	struct gmt_error error = { "out of memory" };
	struct stat status;
	if (!is_packed(path) && !GMT_ANY_OF(gmt_ends_with, path, ".json", GMT_SNAPSHOT_SUFFIX ".gz",
					    GMT_RUN_RECORD_SUFFIX))
		return;
	if (stat(path, &status) != 0 ? lstat(path, &status) != 0 : !S_ISREG(status.st_mode))
		return;
	/* A checkpoint goes when its process writes the exit snapshot. */
	if (read_file(arena, path, &status, folder, &error) || lstat(path, &(struct stat){ 0 }))
		return;
	struct gmt_unreadable unreadable = {
		.path = path,
		.reason = gmt_arena_copy(arena, error.text),
		.time = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9,
		.is_anothers = status.st_uid != geteuid() && access(path, R_OK) != 0,
	};
	if (claims_to_be_ours(path))
		GMT_PUSH(arena, folder->unreadables, unreadable);
	else
		folder->foreign = unreadable.reason;
}

bool gmt_folder_read(struct gmt_arena *arena, const char *path, struct gmt_folder *folder,
		     struct gmt_error *error)
{
	DIR *listing = opendir(path);
	*folder = (struct gmt_folder){ 0 };
	if (!listing || access(path, X_OK) != 0) {
		gmt_fail(error, "%s: %s", path, strerror(errno));
		if (listing)
			closedir(listing);
		return false;
	}
	for (const struct dirent *entry; (entry = readdir(listing));)
		add_file(arena,
			 gmt_arena_printf(arena, "%s%s%s", path,
					  gmt_ends_with(path, "/") ? "" : "/", entry->d_name),
			 folder);
	closedir(listing);
	return !arena->failed || gmt_fail(error, "out of memory");
}

/* A run that was killed has no end, and lasts until the next of its name. */
static bool covers(const struct gmt_folder *folder, const struct gmt_run_record *record,
		   const struct gmt_process *process)
{
	if (process->start_time < record->start_time || strcmp(record->run, process->run) != 0)
		return false;
	if (record->end_time > 0)
		return process->start_time <= record->end_time;
	GMT_EACH(next, folder->records) {
		if (next->start_time > record->start_time &&
		    next->start_time <= process->start_time && strcmp(next->run, record->run) == 0)
			return false;
	}
	return true;
}

bool gmt_folder_rejects(const struct gmt_folder *folder, const struct gmt_process *process)
{
	GMT_EACH(record, folder->records) {
		if (record->is_rejected && covers(folder, record, process))
			return true;
	}
	return false;
}

/* Runs of one name that overlap are the ranks of a job, and those of different commands its steps.
 */
bool gmt_folder_repeats(const struct gmt_folder *folder, const struct gmt_run_record *record)
{
	GMT_EACH(next, folder->records) {
		if (record->command && record->end_time > 0 &&
		    next->start_time > record->end_time && strcmp(next->run, record->run) == 0 &&
		    gmt_same_text(next->command, record->command) &&
		    gmt_same_text(next->host, record->host))
			return true;
	}
	return false;
}

bool gmt_folder_supersedes(const struct gmt_folder *folder, const struct gmt_process *process)
{
	bool is_repeated = false;
	GMT_EACH(record, folder->records) {
		if (!record->command || !covers(folder, record, process))
			continue;
		if (!gmt_folder_repeats(folder, record))
			return false;
		is_repeated = true;
	}
	return is_repeated;
}

int gmt_folder_keep_record(struct gmt_arena *arena, const char *path,
			   const struct gmt_run_record *record, bool is_named)
{
	const char *file = gmt_arena_printf(
		arena, "%s/%" PRIx64 "-%08" PRIx32 GMT_RUN_RECORD_SUFFIX, path,
		(uint64_t)(record->start_time * 1e6),
		(uint32_t)gmt_hash_text(gmt_hash_text(0, record->run), record->host));
	struct gmt_hush hush;
	int cause = 0;
	gmt_log_hush(&hush);
	if (is_named || record->traced_nothing || record->is_rejected || record->absent_count ||
	    record->gaps.count)
		cause = gmt_run_record_save(record, file);
	else
		unlink(file);
	gmt_log_unhush(&hush);
	return cause;
}
