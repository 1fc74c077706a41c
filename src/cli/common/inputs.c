#include "cli/common/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "model/reader.h"
#include "model/schema.h"

/* Ranks that wait for each other overlap in time. This allows for clocks that disagree. */
#define JOB_GAP_S 30.0

struct run {
	const struct gmt_process *process; /* one with a rank, if any has */
	double start;
	double end;
	GMT_LIST(uint32_t) ranks;
	bool chosen;
};

struct runs {
	struct gmt_map by_name;
	GMT_LIST(struct run *) list;
};

static bool add(struct gmt_arena *arena, struct gmt_inputs *inputs,
		const struct gmt_snapshot *header, struct gmt_error *error)
{
	return GMT_PUSH(arena, *inputs, *header) || gmt_fail(error, "out of memory");
}

static bool claims_to_be_ours(const char *path)
{
	char start[256];
	gmt_file_read_start(path, start, sizeof(start));
	return gmt_ends_with(path, GMT_SNAPSHOT_SUFFIX) || strstr(start, GMT_FORMAT_NAME);
}

/* A folder may hold other JSON, such as a report. That is an error only if there is nothing else.
 */
static bool read_folder(struct gmt_arena *arena, const char *folder, struct gmt_selection selection,
			struct gmt_inputs *found, struct gmt_error *error)
{
	DIR *listing = opendir(folder);
	if (!listing)
		return gmt_fail(error, "%s: %s", folder, strerror(errno));
	bool valid = true;
	bool has_foreign = false;
	for (const struct dirent *entry; valid && (entry = readdir(listing));) {
		struct gmt_snapshot header;
		struct stat status;
		const char *path =
			gmt_arena_printf(arena, "%s%s%s", folder,
					 gmt_ends_with(folder, "/") ? "" : "/", entry->d_name);
		if (!gmt_ends_with(path, ".json") || stat(path, &status) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		if (gmt_snapshot_peek(arena, path, &header, error))
			valid = gmt_same_text(header.process.run, selection.other_than) ||
				add(arena, found, &header, error);
		else if ((double)status.st_mtime < selection.since)
			continue;
		else if (!claims_to_be_ours(path))
			has_foreign = !selection.run;
		else
			/* A checkpoint goes when its process writes the exit snapshot. */
			valid = access(path, F_OK) != 0;
	}
	closedir(listing);
	return valid && (found->count || !has_foreign);
}

static void add_to_run(struct gmt_arena *arena, struct runs *runs,
		       const struct gmt_snapshot *header)
{
	const struct gmt_process *process = &header->process;
	void **slot = gmt_map_slot(arena, &runs->by_name, gmt_hash_text(0, process->run));
	struct run *run = slot ? *slot : NULL;
	if (slot && !run) {
		struct run **listed = GMT_APPEND(arena, runs->list);
		if (!listed || !(run = *slot = *listed = gmt_arena_alloc(arena, 1, sizeof(*run))))
			return;
		*run = (struct run){ .process = process,
				     .start = process->start_time,
				     .end = header->time };
	}
	if (!run)
		return;
	run->start = process->start_time < run->start ? process->start_time : run->start;
	run->end = header->time > run->end ? header->time : run->end;
	uint32_t *rank = process->rank == GMT_NONE ? NULL : GMT_APPEND(arena, run->ranks);
	if (rank) {
		*rank = process->rank;
		run->process = process;
	}
}

static int latest_first(const void *a, const void *b)
{
	double first = (*(const struct run *const *)a)->start;
	double second = (*(const struct run *const *)b)->start;
	return (first < second) - (first > second);
}

static bool repeats_rank(const struct run *run, const struct gmt_map *taken)
{
	GMT_EACH(rank, run->ranks) {
		if (gmt_map_get(taken, *rank))
			return true;
	}
	return false;
}

static bool could_be_same_job(const struct run *run, const struct run *job)
{
	return run->ranks.count && job->ranks.count &&
	       gmt_same_text(run->process->job, job->process->job) &&
	       run->process->world_size == job->process->world_size &&
	       (run->process->job || run->process->world_size != GMT_NONE) &&
	       run->end + JOB_GAP_S >= job->start;
}

/* A launcher that is not traced itself, or is on another host, starts each rank as a run of its
 * own. Those are one job if they have the same key, were there together, and no rank comes twice.
 */
static void choose_latest(struct gmt_arena *arena, struct runs *runs)
{
	struct gmt_map taken = { 0 };
	GMT_SORT(runs->list, latest_first);
	const struct run *latest = runs->list.items[0];
	struct run job = *latest;
	double previous_end = 0;
	GMT_EACH(run, runs->list) {
		if (run != runs->list.items && !could_be_same_job(*run, &job))
			continue;
		if (repeats_rank(*run, &taken)) {
			previous_end = (*run)->end > previous_end ? (*run)->end : previous_end;
			continue;
		}
		(*run)->chosen = true;
		job.start = (*run)->start;
		GMT_EACH(rank, (*run)->ranks) {
			void **slot = gmt_map_slot(arena, &taken, *rank);
			if (slot)
				*slot = *run;
		}
	}
	/* A job that was restarted at once may lack ranks, and the previous one's must not fill in.
	 */
	GMT_EACH(run, runs->list) {
		if ((*run)->start < previous_end && (*run)->end < latest->start)
			(*run)->chosen = false;
	}
}

static bool is_first_sight(struct gmt_arena *arena, struct gmt_map *seen,
			   struct gmt_snapshot *header)
{
	const struct gmt_process *process = &header->process;
	uint64_t key = gmt_hash_text(gmt_hash_text(process->pid, process->host), process->run);
	void **slot = gmt_map_slot(arena, seen, key);
	if (!slot || *slot)
		return false;
	*slot = header;
	return true;
}

static bool add_folder(struct gmt_arena *arena, const char *folder, struct gmt_selection selection,
		       struct gmt_inputs *inputs, struct gmt_error *error)
{
	struct gmt_inputs found = { 0 };
	struct runs runs = { 0 };
	if (!read_folder(arena, folder, selection, &found, error))
		return false;
	GMT_EACH(header, found)
		add_to_run(arena, &runs, header);
	if (arena->failed)
		return gmt_fail(error, "out of memory");
	if (runs.list.count)
		choose_latest(arena, &runs);

	struct gmt_map earlier = { 0 };
	inputs->has_folder = true;
	GMT_EACH(header, found) {
		const struct run *run =
			gmt_map_get(&runs.by_name, gmt_hash_text(0, header->process.run));
		bool wanted = selection.run ? strcmp(header->process.run, selection.run) == 0
					    : run->chosen;
		if ((wanted || selection.all_runs) && !add(arena, inputs, header, error))
			return false;
		if (!wanted && !selection.all_runs && !selection.run)
			inputs->earlier_count += is_first_sight(arena, &earlier, header);
	}
	return true;
}

static int by_process(const struct gmt_process *a, const struct gmt_process *b)
{
	int order = gmt_order(a->rank, b->rank);
	if (!order)
		order = strcmp(a->host, b->host);
	if (!order)
		order = gmt_order(a->pid, b->pid);
	return order ? order : (a->start_time > b->start_time) - (a->start_time < b->start_time);
}

static int by_process_then_newest(const void *a, const void *b)
{
	const struct gmt_snapshot *first = a;
	const struct gmt_snapshot *second = b;
	int order = by_process(&first->process, &second->process);
	if (!order)
		order = gmt_order(second->sequence, first->sequence);
	return order ? order : (second->time > first->time) - (second->time < first->time);
}

static bool add_path(struct gmt_arena *arena, const char *path, struct gmt_selection selection,
		     struct gmt_inputs *inputs, struct gmt_error *error)
{
	struct stat status;
	struct gmt_snapshot header;
	/* A run in which nothing used CUDA makes no folder. */
	if (stat(path, &status) != 0)
		return (selection.run && errno == ENOENT) ||
		       gmt_fail(error, "%s: %s", path, strerror(errno));
	if (S_ISDIR(status.st_mode))
		return add_folder(arena, path, selection, inputs, error);
	if (!S_ISREG(status.st_mode))
		return gmt_fail(error, "%s: neither a snapshot file nor a folder", path);
	return gmt_snapshot_peek(arena, path, &header, error) && add(arena, inputs, &header, error);
}

bool gmt_inputs_select(struct gmt_arena *arena, const char *const *paths, size_t path_count,
		       struct gmt_selection selection, struct gmt_inputs *inputs,
		       struct gmt_error *error)
{
	*inputs = (struct gmt_inputs){ 0 };
	for (size_t i = 0; i < path_count; i++)
		if (!add_path(arena, paths[i], selection, inputs, error))
			return false;
	if (!inputs->count)
		return true;

	size_t kept = 1;
	qsort(inputs->items, inputs->count, sizeof(*inputs->items), by_process_then_newest);
	for (size_t i = 1; i < inputs->count; i++)
		if (by_process(&inputs->items[i].process, &inputs->items[kept - 1].process) != 0)
			inputs->items[kept++] = inputs->items[i];
	inputs->count = kept;
	return true;
}
