#include "tracer/dump/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "analysis/gate.h"
#include "base/file.h"
#include "model/writer.h"
#include "render/export/export.h"
#include "tracer/core/settings.h"

/* Made of the labels that tell processes apart. So no two files have the same series, even where
 * a killed process has left its own behind and a container gives the next one the same pid. */
static const char *name_file(struct gmt_arena *arena, const struct gmt_process *process)
{
	char *name = (char *)gmt_arena_printf(
		arena, "gpumemtrace-%.100s-%" PRIu32 "%s.prom", process->host, process->pid,
		process->rank == GMT_NONE
			? ""
			: gmt_arena_printf(arena, "-rank%" PRIu32, process->rank));
	for (char *slash; (slash = strchr(name, '/'));)
		*slash = '_';
	return gmt_arena_printf(arena, "%s/%s", gmt_settings()->options.prometheus, name);
}

/* On a copy of the frames, which the caller may yet name in its own way. Native ones stay
 * addresses, since naming them here would wait for the loader's lock. */
static bool judge(struct gmt_arena *arena, const struct gmt_snapshot *snapshot, struct gmt_job *job)
{
	struct gmt_snapshot *copy = gmt_arena_alloc(arena, 1, sizeof(*copy));
	struct gmt_error ignored;
	if (!copy)
		return false;
	*copy = *snapshot;
	if (!GMT_RESERVE(arena, copy->frames, snapshot->frames.count))
		return false;
	GMT_EACH(frame, snapshot->frames)
		copy->frames.items[copy->frames.count++] = *frame;
	gmt_snapshot_unlocate(copy);
	/* The report at exit says what is wrong with the file of suppressions. */
	gmt_gate_prepare(arena, job, &ignored);
	return gmt_snapshot_locate(arena, copy) && gmt_job_add(arena, job, copy) &&
	       gmt_gate_judge(arena, job);
}

static void write_metrics(struct gmt_out *out, const void *data)
{
	struct gmt_arena arena = { 0 };
	struct gmt_job job = { .options = gmt_settings()->options };
	bool is_judged = judge(&arena, data, &job);
	if (is_judged)
		gmt_render_prometheus(
			&(struct gmt_rendering){ .arena = &arena, .out = out, .job = &job });
	if (!is_judged || arena.failed)
		out->error = ENOMEM;
	gmt_arena_finish(&arena);
}

int gmt_metrics_publish(const struct gmt_snapshot *snapshot)
{
	const char *folder = gmt_settings()->options.prometheus;
	if (!folder)
		return 0;
	struct gmt_arena arena = { 0 };
	const char *path = name_file(&arena, &snapshot->process);
	int error = arena.failed ? ENOMEM : gmt_file_make_folders(folder);
	/* The collector runs as another user. */
	if (!error && snapshot->trigger != GMT_TRIGGER_EXIT)
		error = gmt_write_whole(path, 0644, write_metrics, snapshot);
	else if (!error)
		unlink(path);
	gmt_arena_finish(&arena);
	return error;
}
