/* Prometheus's text format. All are gauges, and a process has a bounded number of them. */
#include <inttypes.h>

#include "analysis/common/rows.h"
#include "render/common/plain.h"
#include "render/export/export.h"

enum { MAX_LINES = 10 };

/* What one call of a metric's function writes samples for. */
struct scope {
	struct gmt_out *out;
	struct gmt_arena *arena;
	const char *metric;
	const struct gmt_member *member;
	uint32_t device; /* GMT_NONE in a metric of the whole process */
};

static void write_label(const struct scope *scope, const char *before, const char *name,
			const char *value)
{
	gmt_out_raw(scope->out, before);
	gmt_out_raw(scope->out, name);
	gmt_out_raw(scope->out, "=\"");
	gmt_out_escaped(scope->out, gmt_plain(scope->arena, value), "\\\"",
			(const char *const[]){ "\\\\", "\\\"" });
	gmt_out_raw(scope->out, "\"");
}

static void write_number_label(const struct scope *scope, const char *name, uint32_t number)
{
	if (number != GMT_NONE)
		write_label(scope, ",", name, gmt_arena_printf(scope->arena, "%" PRIu32, number));
}

/* `name` and `text` are one more label, or NULL. */
static void write_sample(const struct scope *scope, const char *name, const char *text,
			 uint64_t value)
{
	const struct gmt_snapshot *snapshot = scope->member->snapshot;
	gmt_out_raw(scope->out, scope->metric);
	write_label(scope, "{", "host", snapshot->process.host);
	write_number_label(scope, "pid", snapshot->process.pid);
	write_number_label(scope, "rank", snapshot->process.rank);
	if (scope->device != GMT_NONE) {
		write_number_label(scope, "gpu", snapshot->devices.items[scope->device].ordinal);
		write_label(scope, ",", "uuid", snapshot->devices.items[scope->device].uuid);
	}
	if (name)
		write_label(scope, ",", name, text);
	gmt_out_raw(scope->out, "} ");
	gmt_out_number(scope->out, value);
	gmt_out_raw(scope->out, "\n");
}

static void write_memory(const struct scope *scope)
{
	struct gmt_breakdown sum = gmt_breakdown(scope->member->snapshot, scope->device);
	write_sample(scope, "category", "live", sum.live_bytes);
	write_sample(scope, "category", "pool_reserve", sum.reserve_bytes);
	write_sample(scope, "category", "context", sum.context_bytes);
	write_sample(scope, "category", "unexplained",
		     sum.unexplained_bytes > 0 ? (uint64_t)sum.unexplained_bytes : 0);
}

/* Every role has a series from the start, so that a stacked graph has no gaps. */
static void write_roles(const struct scope *scope, bool at_peak)
{
	struct gmt_roles roles =
		gmt_roles_of_device(scope->member->snapshot, scope->device, at_peak);
	for (const enum gmt_role *role = gmt_role_order; role < gmt_role_order + GMT_ROLE_COUNT;
	     role++)
		write_sample(scope, "role", gmt_role_names[*role], roles.bytes[*role]);
}

static void write_roles_now(const struct scope *scope)
{
	write_roles(scope, false);
}

static void write_roles_at_peak(const struct scope *scope)
{
	write_roles(scope, true);
}

static void write_peak(const struct scope *scope)
{
	write_sample(scope, NULL, NULL,
		     scope->member->snapshot->devices.items[scope->device].peak_total_bytes);
}

static void write_fragmented(const struct scope *scope)
{
	uint64_t bytes = 0;
	GMT_EACH(pool, scope->member->snapshot->pools) {
		if (pool->device == scope->device && pool->kind != GMT_POOL_OPAQUE &&
		    pool->kind != GMT_POOL_ARENA && pool->kind != GMT_POOL_QUEUE)
			bytes += gmt_pool_fragmented(pool);
	}
	write_sample(scope, NULL, NULL, bytes);
}

/* The first few lines that it is given. Two that read the same must be one series. */
struct line_tally {
	size_t count;
	const char *lines[MAX_LINES];
	uint64_t bytes[MAX_LINES];
};

static void add_line(const struct scope *scope, struct line_tally *tally, struct gmt_place place,
		     uint64_t bytes)
{
	const char *line =
		gmt_plain(scope->arena,
			  gmt_blame_text(scope->arena, scope->member->snapshot, place.location));
	size_t at = 0;
	while (at < tally->count && strcmp(tally->lines[at], line) != 0)
		at++;
	if (at == MAX_LINES)
		return;
	tally->count += at == tally->count;
	tally->lines[at] = line;
	tally->bytes[at] += bytes;
}

static void write_tally(const struct scope *scope, const struct line_tally *tally)
{
	for (size_t i = 0; i < tally->count; i++)
		write_sample(scope, "line", tally->lines[i], tally->bytes[i]);
}

static int largest_first(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_row *)b)->bytes, ((const struct gmt_row *)a)->bytes);
}

/* A line has a row for each role, and ranks by their sum. */
static void merge_roles(const struct scope *scope, struct gmt_rows *rows)
{
	struct gmt_map firsts = { 0 };
	size_t kept = 0;
	GMT_EACH(row, *rows) {
		void **first = gmt_map_slot(scope->arena, &firsts, row->place.key);
		if (first && *first) {
			((struct gmt_row *)*first)->bytes += row->bytes;
		} else if (first) {
			rows->items[kept] = *row;
			*first = &rows->items[kept++];
		}
	}
	rows->count = kept;
	GMT_SORT(*rows, largest_first);
}

static void write_lines(const struct scope *scope)
{
	struct line_tally tally = { 0 };
	struct gmt_rows rows = gmt_breakdown_rows(scope->arena, scope->member->snapshot,
						  scope->device, GMT_CATEGORY_LIVE, false);
	merge_roles(scope, &rows);
	GMT_EACH(row, rows)
		add_line(scope, &tally, row->place, row->bytes);
	write_tally(scope, &tally);
}

static void write_growth(const struct scope *scope)
{
	struct line_tally tally = { 0 };
	GMT_EACH(finding, scope->member->verdict.findings) {
		if (finding->kind == &gmt_finding_growing && finding->fails)
			add_line(scope, &tally, finding->place, finding->bytes);
	}
	write_tally(scope, &tally);
}

/* Every kind has a series from the start, so that an alert has something to compare. */
static void write_findings(const struct scope *scope)
{
	for (const struct gmt_finding_kind *const *kind = gmt_finding_kinds; *kind; kind++) {
		uint64_t count = 0;
		GMT_EACH(finding, scope->member->verdict.findings)
			count += finding->kind == *kind && !finding->excused_by &&
				 !gmt_finding_is_small(finding);
		if ((*kind)->severity != GMT_SEVERITY_DOUBT)
			write_sample(scope, "kind", (*kind)->name, count);
	}
}

static void write_time(const struct scope *scope)
{
	double time = scope->member->snapshot->time;
	write_sample(scope, NULL, NULL, time > 0 && time < 0x1p63 ? (uint64_t)time : 0);
}

static const struct metric {
	const char *name;
	const char *help;
	bool is_by_device;
	void (*write)(const struct scope *scope);
} metrics[] = {
	{ "gpumemtrace_memory_bytes", "The process's figure in nvidia-smi, by category.", true,
	  write_memory },
	{ "gpumemtrace_peak_bytes", "The highest that the figure has been.", true, write_peak },
	{ "gpumemtrace_role_bytes", "Live memory, by role.", true, write_roles_now },
	{ "gpumemtrace_peak_role_bytes", "Live memory at its highest, by role.", true,
	  write_roles_at_peak },
	{ "gpumemtrace_fragmented_bytes", "The pool reserve that lies between live blocks.", true,
	  write_fragmented },
	{ "gpumemtrace_line_bytes", "Live memory of the ten lines that hold the most.", true,
	  write_lines },
	{ "gpumemtrace_growth_bytes", "The growth of the ten lines that leak the most.", false,
	  write_growth },
	{ "gpumemtrace_findings", "Findings that have not been accepted, by kind.", false,
	  write_findings },
	{ "gpumemtrace_snapshot_timestamp_seconds", "When these figures were taken.", false,
	  write_time },
};

/* Over several runs a pid may recur, and a series may not. */
static bool is_superseded(const struct gmt_job *job, const struct gmt_member *member)
{
	const struct gmt_snapshot *own = member->snapshot;
	GMT_EACH(other, job->members) {
		const struct gmt_snapshot *theirs = other->snapshot;
		if (theirs->process.pid == own->process.pid &&
		    theirs->process.rank == own->process.rank &&
		    strcmp(theirs->process.host, own->process.host) == 0 &&
		    (theirs->time > own->time || (theirs->time == own->time && other > member)))
			return true;
	}
	return false;
}

void gmt_render_prometheus(const struct gmt_rendering *rendering)
{
	for (const struct metric *metric = metrics; metric < metrics + GMT_LENGTH(metrics);
	     metric++) {
		gmt_out_line(rendering->out, "# HELP %s %s", metric->name, metric->help);
		gmt_out_line(rendering->out, "# TYPE %s gauge", metric->name);
		GMT_EACH(member, rendering->job->members) {
			struct scope scope = { rendering->out, rendering->arena, metric->name,
					       member, GMT_NONE };
			size_t count = metric->is_by_device ? member->snapshot->devices.count : 1;
			if (is_superseded(rendering->job, member))
				continue;
			for (uint32_t i = 0; i < count; i++) {
				scope.device = metric->is_by_device ? i : GMT_NONE;
				metric->write(&scope);
			}
		}
	}
}
