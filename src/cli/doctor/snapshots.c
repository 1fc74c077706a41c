/* Whether a folder holds a whole run. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/common/inputs.h"
#include "cli/doctor/checkup.h"
#include "model/reader.h"
#include "render/common/words.h"

enum { MAX_PROCESSES = 16 };

static void explain_emptiness(struct gmt_checkup *checkup, const char *path)
{
	const char *below = gmt_arena_printf(checkup->arena, "%s/gpumemtrace-out", path);
	if (access(below, F_OK) == 0)
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "snapshots", "%s has none; try %s",
				path, below);
	else
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "snapshots",
			"%s %s. A process writes them once it uses CUDA with the library loaded: to GPUMEMTRACE_DIR, or else to gpumemtrace-out in the "
			"folder where it starts. In a container, that folder is lost with the container. To see whether the library would be loaded, run gpumemtrace doctor -- COMMAND.",
			path, access(path, F_OK) == 0 ? "has none" : "is not there");
}

static void check_snapshot(struct gmt_checkup *checkup, const char *path)
{
	struct gmt_arena arena = { 0 };
	struct gmt_snapshot snapshot;
	struct gmt_error error;
	if (!gmt_snapshot_load(&arena, path, &snapshot, &error)) {
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "snapshots", "%s", error.text);
		gmt_arena_finish(&arena);
		return;
	}
	const char *name = gmt_arena_printf(&arena, "pid %" PRIu32, snapshot.process.pid);
	if (snapshot.trigger != GMT_TRIGGER_EXIT)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "process",
				"%s was last seen %s: it is still running, was killed or crashed",
				name, gmt_words_moment(&snapshot));
	if (!snapshot.devices.count)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "process",
				"%s called CUDA, but was not seen to use a GPU", name);
	if (snapshot.dropped)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "process",
				"%s dropped %" PRIu64 " record%s", name, snapshot.dropped,
				gmt_plural(snapshot.dropped));
	GMT_EACH(device, snapshot.devices) {
		if (device->source != GMT_SOURCE_KERNEL)
			gmt_checkup_say(checkup, GMT_HEALTH_NOTE, "process",
					"%s's total on %s is %s", name,
					gmt_device_label(&arena, device), gmt_words_source(device));
	}
	GMT_EACH(note, snapshot.notes)
		gmt_checkup_say(checkup, GMT_HEALTH_NOTE, "process", "%s: %s", name, note->text);
	gmt_arena_finish(&arena);
}

void gmt_checkup_snapshots(struct gmt_checkup *checkup, const char *path)
{
	struct gmt_inputs inputs = { 0 };
	struct gmt_error error;
	bool is_there = access(path, F_OK) == 0 || errno != ENOENT;
	if (is_there && !gmt_inputs_select(checkup->arena, &path, 1, (struct gmt_selection){ 0 },
					   &inputs, &error)) {
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "snapshots", "%s%s", error.text,
			gmt_contains(error.text, strerror(EACCES))
				? ". Snapshots are private to the user that ran the program, who in a container is often root."
				: "");
		return;
	}
	if (!inputs.count) {
		explain_emptiness(checkup, path);
		return;
	}
	double latest = 0;
	GMT_EACH(header, inputs)
		latest = header->time > latest ? header->time : latest;
	gmt_checkup_say(checkup, GMT_HEALTH_FINE, "snapshots",
			"the latest run is %s, with %zu process%s, written %s ago",
			gmt_words_command(checkup->arena, inputs.items[0].process.command),
			inputs.count, inputs.count == 1 ? "" : "es",
			gmt_duration(gmt_clock_date() - latest).text);
	if (inputs.earlier_count)
		gmt_checkup_say(checkup, GMT_HEALTH_NOTE, "snapshots",
				"%zu more %s of earlier runs, which --all-runs adds",
				inputs.earlier_count,
				inputs.earlier_count == 1 ? "process is" : "processes are");
	size_t with_remarks = 0;
	for (size_t i = 0; i < inputs.count && with_remarks < MAX_PROCESSES; i++) {
		size_t before = checkup->warnings + checkup->problems;
		check_snapshot(checkup, inputs.items[i].path);
		with_remarks += checkup->warnings + checkup->problems > before;
	}
}
