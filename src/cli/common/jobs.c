#include "cli/common/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/gate.h"
#include "base/file.h"
#include "cli/common/own_run.h"
#include "cli/common/symbolize.h"
#include "model/readahead.h"
#include "model/reader.h"
#include "model/sharing.h"
#include "model/writer.h"

#define DEFAULT_PAGE "gpumemtrace-report.html"

static const struct gmt_format *format_at(size_t index, bool for_diff)
{
	for (const struct gmt_format *format = gmt_formats; format->name; format++)
		if ((!for_diff || format->render_diff) && !index--)
			return format;
	return NULL;
}

const char *gmt_jobs_format_name(size_t index, bool for_diff)
{
	const struct gmt_format *format = format_at(index, for_diff);
	return format ? format->name : NULL;
}

static const struct gmt_format *find_format(struct gmt_invocation *invocation, bool for_diff,
					    struct gmt_error *error)
{
	const struct gmt_format *format;
	const char *names = "";
	for (size_t i = 0; (format = format_at(i, for_diff)); i++) {
		if (!invocation->format || strcmp(format->name, invocation->format) == 0)
			return format;
		const char *joint = format_at(i + 1, for_diff) ? ", " : " and ";
		names = gmt_arena_printf(&invocation->arena, "%s%s%s", names, i ? joint : "",
					 format->name);
	}
	gmt_fail(error, "--format: unknown format '%s'; %sthere are %s", invocation->format,
		 for_diff ? "for diff " : "", names);
	return NULL;
}

const struct gmt_format *gmt_jobs_choose_format(struct gmt_invocation *invocation, int fd,
						bool for_diff, struct gmt_error *error)
{
	if (!invocation->format && gmt_ends_with(invocation->output, ".html"))
		invocation->format = "html";
	const struct gmt_format *format = find_format(invocation, for_diff, error);
	if (!format || (invocation->output && strcmp(invocation->output, "-") != 0))
		return format;

	/* On standard error the bytes would follow whatever the program has written there. */
	if (format->medium == GMT_MEDIUM_BINARY && (isatty(fd) || fd == STDERR_FILENO)) {
		gmt_fail(error, "--format %s is binary, so it does not go to %s; add --output FILE",
			 format->name, isatty(fd) ? "a terminal" : "standard error");
		return NULL;
	}
	if (format->medium == GMT_MEDIUM_PAGE && !invocation->output && isatty(fd)) {
		invocation->output = DEFAULT_PAGE;
		gmt_log("the page goes to " DEFAULT_PAGE "; --output FILE names another");
	}
	return format;
}

gmt_renderer *gmt_jobs_format(struct gmt_invocation *invocation, struct gmt_error *error)
{
	const struct gmt_format *format =
		gmt_jobs_choose_format(invocation, STDOUT_FILENO, false, error);
	return format ? format->render : NULL;
}

/* Failing to is no reason to withhold the report. */
static void store_names(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	/* A checkpoint's process may be replacing it at this moment. */
	if (snapshot->trigger != GMT_TRIGGER_CHECKPOINT && gmt_ends_with(snapshot->path, ".json") &&
	    gmt_symbolize(arena, snapshot, GMT_SYMBOLIZE_OWN))
		gmt_snapshot_save(snapshot, snapshot->path);
}

static bool add_snapshot(struct gmt_invocation *invocation, struct gmt_readahead *readahead,
			 struct gmt_sharing *sharing, const char *path, bool is_baseline,
			 struct gmt_job *job, struct gmt_error *error)
{
	struct gmt_arena *arena = &invocation->arena;
	struct gmt_snapshot *snapshot = gmt_arena_alloc(arena, 1, sizeof(*snapshot));
	struct gmt_arena *scratch =
		snapshot ? gmt_readahead_next(readahead, snapshot, error) : NULL;
	if (!scratch)
		return !snapshot && gmt_fail(error, "out of memory");
	gmt_sharing_take(sharing, snapshot);
	if (arena->failed)
		return gmt_fail(error, "out of memory");
	if (invocation->store_names && !is_baseline)
		store_names(arena, snapshot);

	bool shows_stacks = invocation->all || invocation->buffers || job->suppressions.count ||
			    invocation->options.junit ||
			    (invocation->format && strcmp(invocation->format, "text") != 0);
	size_t note_count = snapshot->notes.count;
	gmt_symbolize(arena, snapshot, shows_stacks ? GMT_SYMBOLIZE_ALL_LINES : GMT_SYMBOLIZE_ALL);
	if (is_baseline && snapshot->notes.count > note_count && !job->members.count)
		gmt_log("warning: the baseline's findings may not be recognized: %s. Next time, run "
			"gpumemtrace report --store-names on the baseline before you rebuild.",
			snapshot->notes.items[note_count].text);
	bool is_located = gmt_snapshot_locate(scratch, snapshot);
	gmt_sharing_take_frames(sharing, snapshot);
	return (is_located && !arena->failed && gmt_job_add(arena, job, snapshot)) ||
	       gmt_fail(error, "%s: out of memory", path ? path : "a snapshot");
}

static bool is_same_file(const char *first, const char *second)
{
	struct stat one;
	struct stat other;
	return first && second && stat(first, &one) == 0 && stat(second, &other) == 0 &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

bool gmt_jobs_is_baseline(const struct gmt_invocation *invocation, const char *path)
{
	return is_same_file(invocation->options.baseline, path);
}

bool gmt_jobs_is_in_baseline(struct gmt_invocation *invocation, const char *path)
{
	return path &&
	       is_same_file(gmt_arena_printf(&invocation->arena, "%s/%s",
					     invocation->options.baseline, gmt_basename(path)),
			    path);
}

bool gmt_jobs_is_own_baseline(const struct gmt_job *job)
{
	return job->baseline && job->members.count &&
	       is_same_file(job->baseline->members.items[0].snapshot->path,
			    job->members.items[0].snapshot->path);
}

static const char *default_folder(const struct gmt_invocation *invocation)
{
	const char *folder = getenv("GPUMEMTRACE_DIR");
	return folder && *folder ? folder : invocation->options.dir;
}

/* Where the baseline's folder is reused, the run that is being judged may be in it by now. */
static struct gmt_selection select_baseline(struct gmt_invocation *invocation)
{
	const struct gmt_own_run *own = invocation->own_run;
	struct gmt_selection selection = { .all_runs = invocation->all_runs, .is_baseline = true };
	struct gmt_snapshot header;
	struct gmt_error ignored;
	const char *path =
		invocation->operand_count ? invocation->operands[0] : default_folder(invocation);
	if (own) {
		/* The outermost process asks when its run is over, and `run` before it begins. */
		selection.other_than = own->name;
		selection.other_since = own->is_named ? own->start_time : 0;
	} else if (gmt_jobs_is_baseline(invocation, path)) {
		selection.other_than = invocation->options.run;
		selection.skips_latest = !invocation->options.run;
	} else if (gmt_jobs_is_in_baseline(invocation, path) &&
		   gmt_snapshot_peek(&invocation->arena, path, &header, &ignored)) {
		selection.other_than = header.process.run;
	}
	return selection;
}

/* A process that exits between the listing and the reading takes its checkpoint away. */
static bool add_snapshots(struct gmt_invocation *invocation, const char *const *paths, size_t count,
			  bool is_baseline, struct gmt_job *job, struct gmt_error *error)
{
	enum { ATTEMPTS = 5 };
	const struct gmt_own_run *own = is_baseline ? NULL : invocation->own_run;
	struct gmt_selection selection = { .all_runs = invocation->all_runs,
					   .run = invocation->options.run };
	if (is_baseline)
		selection = select_baseline(invocation);
	for (size_t attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct gmt_inputs inputs;
		struct gmt_sharing sharing = { .arena = &invocation->arena };
		size_t done = 0;
		job->members.count = 0;
		if (own ? !gmt_own_run_select(&invocation->arena, own, job->baseline, &inputs,
					      error)
			: !gmt_inputs_select(&invocation->arena, paths, count, selection, &inputs,
					     error))
			return false;
		job->absences = inputs.absences;
		job->expects_exits = inputs.has_folder;
		invocation->earlier_count = inputs.earlier_count;
		struct gmt_readahead *readahead = gmt_readahead_start(inputs.items, inputs.count);
		if (!readahead)
			return gmt_fail(error, "out of memory");
		while (done < inputs.count &&
		       add_snapshot(invocation, readahead, &sharing, inputs.items[done].path,
				    is_baseline, job, error))
			done++;
		gmt_readahead_stop(readahead);
		gmt_sharing_finish(&sharing);
		if (done == inputs.count || !inputs.items[done].path ||
		    access(inputs.items[done].path, F_OK) == 0)
			return done == inputs.count;
	}
	return false;
}

bool gmt_jobs_prepare(struct gmt_invocation *invocation, struct gmt_job *job,
		      struct gmt_error *error)
{
	const char *path = invocation->options.baseline;
	*job = (struct gmt_job){ .options = invocation->options };
	if (!gmt_gate_prepare(&invocation->arena, job, error))
		return false;
	if (!path)
		return true;

	struct gmt_job *baseline = gmt_arena_alloc(&invocation->arena, 1, sizeof(*baseline));
	job->baseline = baseline;
	if (!baseline)
		return gmt_fail(error, "out of memory");
	return add_snapshots(invocation, &path, 1, true, baseline, error) &&
	       (baseline->members.count ||
		gmt_fail(
			error,
			"%s: the baseline has no snapshot of an earlier run, other than those that failed against it",
			path));
}

bool gmt_jobs_load(struct gmt_invocation *invocation, const char *const *paths, size_t count,
		   struct gmt_job *job, struct gmt_error *error)
{
	return add_snapshots(invocation, paths, count, false, job, error) &&
	       (gmt_gate_judge(&invocation->arena, job) || gmt_fail(error, "out of memory"));
}

bool gmt_jobs_open(struct gmt_invocation *invocation, struct gmt_job *job, struct gmt_error *error)
{
	const char *folder = default_folder(invocation);
	const char *const *paths =
		invocation->operand_count ? (const char *const *)invocation->operands : &folder;
	/* A run in which nothing used CUDA makes no folder, which is no mistake of the user's. */
	size_t count = invocation->operand_count ? invocation->operand_count
						 : access(folder, F_OK) == 0 || errno != ENOENT;
	return gmt_jobs_prepare(invocation, job, error) &&
	       gmt_jobs_load(invocation, paths, count, job, error);
}

static bool holds_snapshot(const char *path)
{
	struct gmt_arena scratch = { 0 };
	struct gmt_snapshot header;
	struct gmt_error ignored;
	bool found = gmt_ends_with(path, ".json") &&
		     gmt_snapshot_peek(&scratch, path, &header, &ignored);
	gmt_arena_finish(&scratch);
	return found;
}

/* CI jobs name a file in a folder of reports that nothing has made yet. */
static int open_output(struct gmt_arena *arena, const char *path, int flags)
{
	int length = (int)(gmt_basename(path) - path);
	if (length)
		gmt_file_make_folders(gmt_arena_printf(arena, "%.*s", length, path));
	return open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
}

bool gmt_destination_probe(struct gmt_arena *arena, const char *path, struct gmt_error *error)
{
	struct stat status;
	if (!path || strcmp(path, "-") == 0)
		return true;
	/* Opening a pipe would wait for its reader, and closing it would end that reader. */
	if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
		return access(path, W_OK) == 0 || gmt_fail(error, "%s: %s", path, strerror(errno));
	bool is_new = lstat(path, &status) != 0;
	int fd = open_output(arena, path, 0);
	if (fd < 0)
		return gmt_fail(error, "%s: %s", path, strerror(errno));
	close(fd);
	if (is_new)
		unlink(path);
	return true;
}

bool gmt_destination_open(struct gmt_destination *destination, struct gmt_invocation *invocation,
			  const char *path, int fd, struct gmt_error *error)
{
	destination->path = gmt_same_text(path, "-") ? NULL : path;
	if (destination->path && holds_snapshot(path))
		return gmt_fail(error, "%s: that is a snapshot, and will not be overwritten", path);
	if (destination->path && (fd = open_output(&invocation->arena, path, O_TRUNC)) < 0)
		return gmt_fail(error, "%s: %s", path, strerror(errno));
	gmt_out_init(&destination->out, fd);
	destination->rendering = (struct gmt_rendering){
		.arena = &invocation->arena,
		.out = &destination->out,
		.buffers = invocation->buffers,
		.all = invocation->all,
		.brief = invocation->brief,
	};
	return true;
}

bool gmt_destination_close(struct gmt_destination *destination, struct gmt_error *error)
{
	int cause = gmt_out_flush(&destination->out);
	if (destination->path && close(destination->out.fd) != 0 && !cause)
		cause = errno;
	if (!cause && destination->rendering.arena->failed)
		cause = ENOMEM;
	return !cause || gmt_fail(error, "%s: %s",
				  destination->path ? destination->path : "cannot write the report",
				  strerror(cause));
}

bool gmt_jobs_write(struct gmt_invocation *invocation, const struct gmt_job *job,
		    gmt_renderer *render, const char *path, int fd, struct gmt_error *error)
{
	struct gmt_destination destination;
	if (!gmt_destination_open(&destination, invocation, path, fd, error))
		return false;
	GMT_EACH(member, job->members) {
		if (render == gmt_render_torch &&
		    member->snapshot->trigger == GMT_TRIGGER_CHECKPOINT)
			gmt_log("warning: %s is left empty, since a checkpoint lists no buffers; "
				"gpumemtrace dump takes a snapshot that does",
				member->name);
	}
	destination.rendering.job = job;
	render(&destination.rendering);
	return gmt_destination_close(&destination, error);
}

static void render_verdict(const struct gmt_rendering *rendering)
{
	if (gmt_same_text(getenv("GITHUB_ACTIONS"), "true"))
		gmt_render_github(rendering, getenv("GITHUB_WORKSPACE"));
	gmt_render_gate(rendering);
}

/* A verdict covers less than the user may think. Missing ranks are not a gap in the trace, since a
 * host may be judging only its own, and some ranks use no GPU. */
static void state_scope(struct gmt_invocation *invocation, const struct gmt_job *job)
{
	const char *missing = gmt_job_missing_ranks(&invocation->arena, job);
	size_t earlier = invocation->earlier_count;
	if (missing && !(invocation->brief && job->members.count > 1))
		gmt_log("note: %s", missing);
	if (earlier)
		gmt_log("note: this is the latest run; --all-runs adds %zu process%s of earlier runs",
			earlier, earlier == 1 ? "" : "es");
	if (gmt_jobs_is_own_baseline(job))
		gmt_log("warning: this run is its own baseline, so nothing in it can count as new");
}

int gmt_jobs_announce(struct gmt_invocation *invocation, const struct gmt_job *job, int fd)
{
	struct gmt_error error;
	const char *junit = invocation->options.junit;
	state_scope(invocation, job);
	if (!gmt_jobs_write(invocation, job, render_verdict, NULL, fd, &error) ||
	    (junit && !gmt_jobs_write(invocation, job, gmt_render_junit, junit, fd, &error)))
		return gmt_refuse(&error);
	return (int)job->status;
}
