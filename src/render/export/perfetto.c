/* The timeline in the JSON trace format of Chrome, which Perfetto opens: counters for each GPU's
 * split and for each line that grows, and instants for the peak and for failures. */
#include "base/json.h"
#include "render/common/plain.h"
#include "render/common/timeline.h"
#include "render/common/words.h"
#include "render/export/export.h"

struct track {
	struct gmt_json *json;
	struct gmt_arena *arena;
	const struct gmt_snapshot *snapshot;
	uint64_t id; /* in place of the pid, which processes on several hosts may share */
	uint64_t start_us;
};

static uint64_t microseconds(double seconds)
{
	return seconds > 0 && seconds < 0x1p53 / 1e6 ? (uint64_t)(seconds * 1e6) : 0;
}

/* The clock that times windows is coarse. A microsecond apart, they at least stay in order. */
static uint64_t window_us(const struct track *track, size_t window)
{
	const struct gmt_snapshot *snapshot = track->snapshot;
	if (window < snapshot->window_ms.count)
		return snapshot->window_ms.items[window] * 1000 + window;
	return gmt_max(microseconds(snapshot->time - snapshot->process.start_time),
		       snapshot->last_event_ms * 1000 + GMT_MAX_WINDOWS);
}

/* Leaves the event's arguments open. A window past the last is the moment of the snapshot. */
static void open_event(const struct track *track, const char *phase, const char *name,
		       size_t window)
{
	struct gmt_json *json = track->json;
	gmt_json_break(json);
	gmt_json_open(json, NULL, '{');
	gmt_json_text(json, "ph", phase);
	gmt_json_text(json, "name", gmt_plain(track->arena, name));
	gmt_json_number(json, "pid", track->id);
	gmt_json_number(json, "tid", track->id);
	gmt_json_number(json, "ts", track->start_us + window_us(track, window));
	if (*phase == 'i')
		gmt_json_text(json, "s", "p");
	gmt_json_open(json, "args", '{');
}

static void close_event(const struct track *track)
{
	gmt_json_close(track->json, '}');
	gmt_json_close(track->json, '}');
}

static void write_split(const struct track *track, const char *name, size_t window,
			struct gmt_breakdown sum, bool is_floor)
{
	open_event(track, "C", name, window);
	gmt_json_number(track->json, "live", sum.live_bytes);
	gmt_json_number(track->json, "context", sum.context_bytes);
	if (!is_floor) {
		gmt_json_number(track->json, "pool_reserve",
				gmt_excess(sum.total_bytes, sum.live_bytes + sum.context_bytes));
		gmt_json_number(track->json, "total", sum.total_bytes);
	}
	close_event(track);
}

static void write_device(const struct track *track, uint32_t index)
{
	const struct gmt_device *device = &track->snapshot->devices.items[index];
	const char *name = gmt_device_label(track->arena, device);
	struct gmt_timeline timeline;
	size_t peak = 0;
	gmt_timeline_read(track->snapshot, index, &timeline);
	for (size_t i = 0; i < timeline.windows; i++) {
		struct gmt_breakdown sum = { .live_bytes = timeline.live_bytes[i],
					     .context_bytes = timeline.context_bytes[i] };
		sum.total_bytes = sum.live_bytes + sum.context_bytes + timeline.reserve_bytes[i];
		write_split(track, name, i, sum, timeline.is_floor);
	}
	write_split(track, name, timeline.windows, gmt_breakdown(track->snapshot, index), false);
	if (timeline.is_floor)
		return;
	for (size_t i = 0; i < timeline.windows; i++)
		peak = device->total_highs.items[i] > device->total_highs.items[peak] ? i : peak;
	open_event(track, "i", gmt_arena_printf(track->arena, "peak of %s", name), peak);
	gmt_json_number(track->json, "bytes", device->total_highs.items[peak]);
	close_event(track);
}

static void write_finding(const struct track *track, const struct gmt_finding *finding)
{
	const struct gmt_snapshot *snapshot = track->snapshot;
	const char *place = gmt_blame_text(track->arena, snapshot, finding->place.location);
	const char *name = gmt_arena_printf(track->arena, "%s %s", gmt_words_tag(finding), place);
	open_event(track, "i", name,
		   finding->failure ? gmt_timeline_window(snapshot, finding->failure) : GMT_NONE);
	gmt_json_text(track->json, "summary", gmt_plain(track->arena, finding->summary));
	gmt_json_number(track->json, "bytes", finding->bytes);
	close_event(track);
	if (finding->kind != &gmt_finding_growing || finding->site == GMT_NONE)
		return;

	/* One line may have several findings, and each needs a track of its own. */
	const struct gmt_site *site = &snapshot->sites.items[finding->site];
	uint64_t floors[GMT_MAX_WINDOWS];
	gmt_timeline_of_finding(snapshot, finding, floors);
	name = gmt_arena_printf(
		track->arena, "%s, %s", name,
		gmt_device_label(track->arena, &snapshot->devices.items[site->device]));
	for (size_t i = 0; i < snapshot->window_ms.count; i++) {
		open_event(track, "C", name, i);
		gmt_json_number(track->json, gmt_kind_names[site->kind], floors[i]);
		close_event(track);
	}
}

static void write_process(const struct track *track, const struct gmt_member *member)
{
	const char *command = gmt_words_command(track->arena, member->snapshot->process.command);
	open_event(track, "M", "process_name", 0);
	gmt_json_text(track->json, "name",
		      gmt_plain(track->arena,
				gmt_arena_printf(track->arena, "%s (%s)", command, member->name)));
	close_event(track);
	for (uint32_t i = 0; i < member->snapshot->devices.count; i++)
		write_device(track, i);
	GMT_EACH(finding, member->verdict.findings)
		write_finding(track, finding);
}

void gmt_render_perfetto(const struct gmt_rendering *rendering)
{
	const struct gmt_job *job = rendering->job;
	struct gmt_json json = { .out = rendering->out };
	struct track track = { .json = &json, .arena = rendering->arena };
	uint64_t first_us = UINT64_MAX;
	GMT_EACH(member, job->members)
		first_us = gmt_min(first_us, microseconds(member->snapshot->process.start_time));

	gmt_json_open(&json, NULL, '{');
	gmt_json_open(&json, "traceEvents", '[');
	GMT_EACH(member, job->members) {
		track.snapshot = member->snapshot;
		track.id++;
		track.start_us = microseconds(member->snapshot->process.start_time) - first_us;
		write_process(&track, member);
	}
	gmt_json_close(&json, ']');
	gmt_json_close(&json, '}');
	gmt_out_raw(rendering->out, "\n");
}
