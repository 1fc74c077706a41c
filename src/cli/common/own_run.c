#include "cli/common/own_run.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/common/folder.h"
#include "model/reader.h"
#include "model/writer.h"
#include "render/common/words.h"

/* A snapshot's dates are rounded. */
#define SAME_TIME_S 1e-5

static const char *this_host(struct gmt_arena *arena)
{
	char host[256] = "";
	gethostname(host, sizeof(host) - 1);
	return gmt_arena_copy(arena, host);
}

static bool is_of(const struct gmt_snapshot *header, const struct gmt_signer *signer)
{
	return header->process.pid == signer->pid &&
	       header->process.start_time < signer->start_time + SAME_TIME_S &&
	       header->process.start_time > signer->start_time - SAME_TIME_S;
}

/* Processes on other hosts, or in other namespaces, cannot sign and are known by the run's name. */
static bool belongs(const struct gmt_own_run *own, const struct gmt_signers *signers,
		    const struct gmt_snapshot *header)
{
	if (strcmp(header->process.run, own->name) == 0 &&
	    (!own->is_named || header->time >= own->start_time))
		return true;
	GMT_EACH(signer, *signers) {
		if (is_of(header, signer))
			return true;
	}
	return false;
}

static void read_folder(struct gmt_arena *arena, const struct gmt_own_run *own,
			const struct gmt_signers *signers, struct gmt_inputs *inputs)
{
	struct gmt_folder folder;
	struct gmt_error error;
	const char *local = gmt_arena_printf(arena, "%s-", this_host(arena));
	*inputs = (struct gmt_inputs){ .has_folder = true };
	if (!gmt_folder_read(arena, own->folder, &folder, &error) && !own->rolls.count &&
	    access(own->folder, F_OK) == 0)
		GMT_PUSH(arena, inputs->absences.gaps, gmt_arena_copy(arena, error.text));
	GMT_EACH(header, folder.headers) {
		if (belongs(own, signers, header))
			GMT_PUSH(arena, *inputs, *header);
	}
	GMT_EACH(file, folder.unreadables) {
		bool is_covered =
			own->rolls.count && gmt_starts_with(gmt_basename(file->path), local);
		if (file->time > own->start_time && !file->is_anothers && !is_covered)
			GMT_PUSH(arena, inputs->absences.gaps, file->reason);
	}
	gmt_inputs_keep_newest(inputs);
}

static bool is_intact(const char *path)
{
	struct gmt_arena scratch = { 0 };
	struct gmt_snapshot snapshot;
	struct gmt_error ignored;
	bool valid = gmt_snapshot_load(&scratch, path, &snapshot, &ignored);
	gmt_arena_finish(&scratch);
	return valid;
}

/* `damaged` is the file that it replaces, or NULL. */
static bool restore(struct gmt_arena *arena, const struct gmt_own_run *own,
		    const struct gmt_signer *signer, const char *damaged,
		    struct gmt_snapshot *snapshot)
{
	struct gmt_error ignored;
	struct gmt_hush hush;
	char path[PATH_MAX];
	if (!gmt_snapshot_parse(arena, "", signer->copy, signer->copy_bytes, snapshot, &ignored))
		return false;
	snapshot->process.run = own->name;
	snapshot->path = damaged;
	if (!damaged &&
	    gmt_snapshot_name(path, sizeof(path), own->folder, snapshot, GMT_TRIGGER_EXIT))
		snapshot->path = gmt_arena_copy(arena, path);
	gmt_log_hush(&hush);
	if (snapshot->path &&
	    (gmt_file_make_folders(own->folder) || gmt_snapshot_save(snapshot, snapshot->path)))
		snapshot->path = NULL;
	gmt_log_unhush(&hush);
	return true;
}

static void add_absence(struct gmt_arena *arena, const struct gmt_signer *signer, bool has_baseline,
			struct gmt_absences *absences)
{
	const char *outcome = "it did not end cleanly, or is still running";
	bool fails = signer->has_verdict && !has_baseline && signer->status == GMT_STATUS_FAILED;
	absences->count++;
	if (signer->has_ended && has_baseline)
		outcome = "it cannot be compared with the baseline";
	else if (signer->has_verdict && signer->status == GMT_STATUS_FINE)
		return;
	else if (signer->has_verdict)
		outcome = gmt_arena_printf(arena, "its own verdict was: %s", signer->reason);

	const char *gap = gmt_arena_printf(
		arena, "pid %" PRIu32 " (%s) used CUDA and left no snapshot here; %s", signer->pid,
		gmt_words_command(arena, signer->command), outcome);
	gmt_absences_add(arena, absences, gap, fails);
}

/* Leaves in `found` the snapshot that speaks for it, and returns false if none does. */
static bool account_for(struct gmt_arena *arena, const struct gmt_own_run *own,
			const struct gmt_signer *signer, struct gmt_snapshot *found)
{
	bool is_at_exit = found->path && found->trigger == GMT_TRIGGER_EXIT;
	if (found->path && (is_at_exit || !signer->has_ended) && is_intact(found->path))
		return true;
	return signer->copy && restore(arena, own, signer, is_at_exit ? found->path : NULL, found);
}

bool gmt_own_run_select(struct gmt_arena *arena, const struct gmt_own_run *own, bool has_baseline,
			struct gmt_inputs *inputs, struct gmt_error *error)
{
	struct gmt_signers signers = gmt_rolls_read(arena, &own->rolls);
	read_folder(arena, own, &signers, inputs);
	GMT_EACH(signer, signers) {
		struct gmt_snapshot found = { 0 };
		size_t at = 0;
		while (at < inputs->count && !is_of(&inputs->items[at], signer))
			at++;
		if (at < inputs->count) {
			found = inputs->items[at];
			inputs->items[at] = inputs->items[--inputs->count];
		}
		if (account_for(arena, own, signer, &found))
			GMT_PUSH(arena, *inputs, found);
		else
			add_absence(arena, signer, has_baseline, &inputs->absences);
	}
	size_t total = signers.count + signers.unlisted_count;
	if (inputs->count + inputs->absences.count < total)
		GMT_PUSH(arena, inputs->absences.gaps,
			 gmt_arena_printf(arena,
					  "%zu processes used CUDA, and %zu left a snapshot here",
					  total, inputs->count));
	gmt_inputs_keep_newest(inputs);
	return !arena->failed || gmt_fail(error, "out of memory");
}

bool gmt_own_run_is_busy(const struct gmt_own_run *own)
{
	struct gmt_arena arena = { 0 };
	struct gmt_signers signers = gmt_rolls_read(&arena, &own->rolls);
	struct gmt_inputs inputs;
	const char *host = this_host(&arena);
	bool found = false;
	GMT_EACH(signer, signers)
		found |= !signer->has_ended && (pid_t)signer->pid > 0 &&
			 kill((pid_t)signer->pid, 0) == 0;
	read_folder(&arena, own, &signers, &inputs);
	GMT_EACH(header, inputs)
		found |= header->trigger != GMT_TRIGGER_EXIT &&
			 strcmp(header->process.host, host) == 0 &&
			 kill((pid_t)header->process.pid, 0) == 0;
	gmt_arena_finish(&arena);
	return found;
}

void gmt_own_run_record(struct gmt_arena *arena, const struct gmt_own_run *own,
			const struct gmt_job *job, bool is_rejected)
{
	struct gmt_run_record record = {
		.run = own->name,
		.host = this_host(arena),
		.command = own->command,
		.start_time = own->start_time,
		.end_time = job ? gmt_clock_date() : 0,
		.traced_nothing = !job || !job->members.count,
		.is_rejected = is_rejected,
	};
	if (job) {
		record.absent_count = (uint32_t)job->absences.count;
		record.absent_fails = job->absences.fails;
		GMT_EACH(gap, job->absences.gaps)
			GMT_PUSH(arena, record.gaps, (struct gmt_note){ *gap });
		GMT_EACH(member, job->members) {
			if (!member->snapshot->path)
				GMT_PUSH(arena, record.gaps,
					 (struct gmt_note){ gmt_arena_printf(
						 arena, "the snapshot of %s could not be written",
						 member->name) });
		}
	}
	int cause = gmt_folder_keep_record(arena, own->folder, &record, own->is_named);
	if (cause && cause != ENOENT && job)
		gmt_log("warning: cannot record this run in %s, so a later check may read another: %s",
			own->folder, strerror(cause));
}
