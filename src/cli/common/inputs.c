#include "cli/common/inputs.h"

#include <errno.h>
#include <float.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "cli/common/folder.h"
#include "model/reader.h"
#include "render/common/words.h"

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

static struct run *run_of(const struct runs *runs, const char *name)
{
	return gmt_map_get(&runs->by_name, gmt_hash_text(0, name));
}

/* Leaves the latest out of the list, unless nothing else is in it. */
static void skip_latest(struct gmt_arena *arena, struct runs *runs)
{
	size_t kept = 0;
	choose_latest(arena, runs);
	GMT_EACH(run, runs->list) {
		if (!(*run)->chosen)
			runs->list.items[kept++] = *run;
		else
			(*run)->chosen = false;
	}
	runs->list.count = kept ? kept : runs->list.count;
}

static bool is_candidate(const struct gmt_folder *folder, struct gmt_selection selection,
			 const struct gmt_snapshot *header)
{
	if (gmt_same_text(header->process.run, selection.other_than) &&
	    header->time >= selection.other_since)
		return false;
	if (selection.is_baseline)
		return !gmt_folder_rejects(folder, &header->process);
	return !selection.run || selection.all_runs ||
	       strcmp(header->process.run, selection.run) == 0;
}

/* The time that the chosen runs took. With none, it starts after it ends. */
struct span {
	double start;
	double end;
};

static struct span choose(struct gmt_arena *arena, struct runs *runs,
			  struct gmt_selection selection)
{
	struct span span = { .start = DBL_MAX };
	if (runs->list.count && selection.skips_latest)
		skip_latest(arena, runs);
	if (runs->list.count)
		choose_latest(arena, runs);
	GMT_EACH(each, runs->list) {
		struct run *run = *each;
		run->chosen |= selection.all_runs;
		span.start = run->chosen && run->start < span.start ? run->start : span.start;
		span.end = run->chosen && run->end > span.end ? run->end : span.end;
	}
	return span;
}

/* A run that began after the chosen ones ended, and has no snapshot. It is the latest, then. */
static const struct gmt_run_record *later_run(const struct gmt_folder *folder,
					      struct gmt_selection selection, struct span span)
{
	const struct gmt_run_record *latest = NULL;
	GMT_EACH(record, folder->records) {
		if (record->traced_nothing && !selection.is_baseline && !selection.all_runs &&
		    (!selection.run || strcmp(record->run, selection.run) == 0) &&
		    record->start_time > (latest ? latest->start_time : span.end))
			latest = record;
	}
	return latest;
}

static void add_absences(struct gmt_arena *arena, const struct gmt_run_record *record,
			 struct gmt_absences *absences)
{
	absences->count += record->absent_count;
	GMT_EACH(gap, record->gaps)
		gmt_absences_add(arena, absences, gap->text, record->absent_fails);
}

static void add_records(struct gmt_arena *arena, const char *path, const struct gmt_folder *folder,
			const struct runs *runs, const struct gmt_run_record *later,
			struct gmt_absences *absences)
{
	GMT_EACH(record, folder->records) {
		const struct run *run = run_of(runs, record->run);
		if (later ? record == later
			  : run && run->chosen && !gmt_folder_repeats(folder, record))
			add_absences(arena, record, absences);
	}
	if (later && !later->absent_count && !later->gaps.count)
		GMT_PUSH(arena, absences->gaps,
			 gmt_arena_printf(
				 arena, "nothing was traced in the latest run in %s (%s)%s", path,
				 gmt_words_command(arena, later->command ? later->command : "?"),
				 later->end_time > 0 ? "" : ", which has not ended"));
}

/* A file from before the run is no part of it. Any other may be, or may be of a later run. */
static bool weigh_unreadables(struct gmt_arena *arena, const struct gmt_folder *folder,
			      struct gmt_selection selection, struct span span,
			      struct gmt_absences *absences, struct gmt_error *error)
{
	size_t old_count = 0;
	const char *old_reason = NULL;
	GMT_EACH(file, folder->unreadables) {
		bool has_run = span.start <= span.end;
		if (has_run && !selection.all_runs && file->time < span.start) {
			old_reason = file->reason;
			old_count++;
		} else if (has_run && file->is_anothers) {
			GMT_PUSH(arena, absences->gaps,
				 gmt_arena_printf(arena, "another user's snapshot is newer: %s",
						  file->reason));
		} else {
			return gmt_fail(error, "%s", file->reason);
		}
	}
	if (old_count)
		gmt_log("warning: passed over %zu unreadable file%s from before this run: %s",
			old_count, gmt_plural(old_count), old_reason);
	return true;
}

static bool add_folder(struct gmt_arena *arena, const char *path, struct gmt_selection selection,
		       struct gmt_inputs *inputs, struct gmt_error *error)
{
	struct gmt_folder folder;
	struct runs runs = { 0 };
	struct gmt_map earlier = { 0 };
	size_t kept = 0;
	if (!gmt_folder_read(arena, path, &folder, error))
		return false;
	if (!folder.headers.count && !folder.records.count && !folder.unreadables.count &&
	    folder.foreign && !selection.run)
		return gmt_fail(error, "%s", folder.foreign);
	GMT_EACH(header, folder.headers) {
		if (!is_candidate(&folder, selection, header))
			continue;
		folder.headers.items[kept] = *header;
		add_to_run(arena, &runs, &folder.headers.items[kept++]);
	}
	folder.headers.count = kept;
	if (arena->failed)
		return gmt_fail(error, "out of memory");

	struct span span = choose(arena, &runs, selection);
	const struct gmt_run_record *later = later_run(&folder, selection, span);
	if (later)
		span = (struct span){ later->start_time, DBL_MAX };
	inputs->has_folder = true;
	GMT_EACH(header, folder.headers) {
		if (later || !run_of(&runs, header->process.run)->chosen ||
		    (!selection.all_runs && !selection.is_baseline &&
		     gmt_folder_supersedes(&folder, &header->process)))
			inputs->earlier_count += is_first_sight(arena, &earlier, header);
		else if (!add(arena, inputs, header, error))
			return false;
	}
	add_records(arena, path, &folder, &runs, later, &inputs->absences);
	return weigh_unreadables(arena, &folder, selection, span, &inputs->absences, error);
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
	for (size_t i = 0; i < path_count; i++) {
		size_t known = inputs->count + inputs->absences.count + inputs->absences.gaps.count;
		if (!add_path(arena, paths[i], selection, inputs, error))
			return false;
		/* A folder that is empty is not made up for by another. */
		if (path_count > 1 && !selection.run &&
		    known == inputs->count + inputs->absences.count + inputs->absences.gaps.count)
			GMT_PUSH(arena, inputs->absences.gaps,
				 gmt_arena_printf(arena, "nothing was traced in %s", paths[i]));
	}
	gmt_inputs_keep_newest(inputs);
	return true;
}

void gmt_inputs_keep_newest(struct gmt_inputs *inputs)
{
	if (!inputs->count)
		return;
	size_t kept = 1;
	qsort(inputs->items, inputs->count, sizeof(*inputs->items), by_process_then_newest);
	for (size_t i = 1; i < inputs->count; i++)
		if (by_process(&inputs->items[i].process, &inputs->items[kept - 1].process) != 0)
			inputs->items[kept++] = inputs->items[i];
	inputs->count = kept;
}
