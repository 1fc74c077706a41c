/* JUnit XML: one case for the trace's being complete, and one for each finding. */
#include <inttypes.h>

#include "render/common/words.h"
#include "render/export/export.h"

static void write_text(struct gmt_out *out, const char *text)
{
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&quot;" };
	gmt_out_escaped(out, text, "&<>\"", entities);
}

static void write_attribute(struct gmt_out *out, const char *name, const char *value)
{
	gmt_out_raw(out, " ");
	gmt_out_raw(out, name);
	gmt_out_raw(out, "=\"");
	write_text(out, value);
	gmt_out_raw(out, "\"");
}

static void write_line(struct gmt_out *out, const char *label, const char *text)
{
	if (!text)
		return;
	gmt_out_raw(out, label);
	write_text(out, text);
	gmt_out_raw(out, "\n");
}

static bool is_skipped(const struct gmt_finding *finding)
{
	return finding->excused_by || (gmt_finding_is_doubt(finding) && !finding->fails);
}

static bool is_error(const struct gmt_merged *merged)
{
	return !merged->finding->fails && !merged->finding->excused_by &&
	       gmt_merged_was_fatal(merged);
}

static void write_body(const struct gmt_rendering *rendering, const struct gmt_merged *merged)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(merged->member->snapshot, merged->stack, &trace);
	write_line(rendering->out, "", gmt_words_sentence(rendering->arena, merged));
	write_line(rendering->out,
		   "in: ", gmt_job_name_members(rendering->arena, rendering->job, merged));
	write_line(rendering->out, "held by: ", merged->finding->held_by);
	write_line(rendering->out, "fix: ", merged->finding->fix);
	write_line(rendering->out, "allowed by: ", merged->finding->excused_by);
	for (size_t i = 0; i < trace.count; i++)
		write_line(rendering->out, "    ",
			   gmt_words_location(rendering->arena, trace.items[i]));
}

/* CI systems follow a case by its name, and drop a second one of the same name. So the name has no
 * line number or address, and repeats are numbered in the order of the source. */
static const char *name_case(struct gmt_arena *arena, struct gmt_map *repeats,
			     const struct gmt_finding *finding)
{
	const struct gmt_location *location = finding->place.location;
	const char *path = location && location->file ? location->file
			   : location		      ? location->module
						      : NULL;
	const char *name = gmt_arena_printf(
		arena, "%s in %s %.200s", finding->kind->name, path ? gmt_basename(path) : "?",
		location && location->function ? location->function : "?");
	void **seen = gmt_map_slot(arena, repeats, gmt_hash_text(0, name));
	if (!seen)
		return name;
	*seen = (void *)((size_t)*seen + 1);
	return (size_t)*seen > 1 ? gmt_arena_printf(arena, "%s (%zu)", name, (size_t)*seen) : name;
}

/* CI systems link a case to its file by a path from the checkout, which is where jobs start. */
static const char *from_start_folder(const struct gmt_snapshot *snapshot, const char *file)
{
	const char *folder = snapshot->process.directory;
	bool is_inside = gmt_ends_with(folder, "/") && folder[1] && gmt_starts_with(file, folder);
	return is_inside ? file + strlen(folder) : file;
}

static void write_case(const struct gmt_rendering *rendering, struct gmt_map *repeats,
		       const struct gmt_merged *merged)
{
	struct gmt_out *out = rendering->out;
	const struct gmt_finding *finding = merged->finding;
	const struct gmt_location *location = finding->place.location;
	const char *element = finding->fails	    ? "failure"
			      : is_error(merged)    ? "error"
			      : is_skipped(finding) ? "skipped"
						    : "system-out";
	gmt_out_raw(out, "<testcase classname=\"gpumemtrace\"");
	write_attribute(out, "name", name_case(rendering->arena, repeats, finding));
	if (location && location->file) {
		write_attribute(out, "file",
				from_start_folder(merged->member->snapshot, location->file));
		write_attribute(out, "line",
				gmt_arena_printf(rendering->arena, "%" PRIu32, location->line));
	}
	gmt_out_raw(out, "><");
	gmt_out_raw(out, element);
	if (finding->fails || is_error(merged) || is_skipped(finding))
		write_attribute(out, "message", gmt_words_sentence(rendering->arena, merged));
	gmt_out_raw(out, ">");
	write_body(rendering, merged);
	gmt_out_line(out, "</%s></testcase>", element);
}

static int in_source_order(const void *a, const void *b)
{
	static const struct gmt_location nowhere;
	const struct gmt_finding *first = ((const struct gmt_merged *)a)->finding;
	const struct gmt_finding *second = ((const struct gmt_merged *)b)->finding;
	const struct gmt_location *one = first->place.location ? first->place.location : &nowhere;
	const struct gmt_location *other =
		second->place.location ? second->place.location : &nowhere;
	int order = gmt_order(one->line, other->line);
	if (!order)
		order = gmt_order(one->offset, other->offset);
	return order ? order : gmt_findings_order(first, second);
}

void gmt_render_junit(const struct gmt_rendering *rendering)
{
	struct gmt_out *out = rendering->out;
	const struct gmt_job *job = rendering->job;
	struct gmt_merged_list findings = gmt_job_merge_findings(rendering->arena, job);
	struct gmt_map repeats = { 0 };
	size_t failures = 0;
	size_t errors = 0;
	size_t skipped = 0;
	GMT_SORT(findings, in_source_order);
	GMT_EACH(merged, findings) {
		failures += merged->finding->fails;
		errors += is_error(merged);
		skipped += is_skipped(merged->finding);
	}
	/* The failure that it died of may have been excused. */
	bool is_incomplete = job->gaps.count || (job->status == GMT_STATUS_INCOMPLETE && !errors);
	errors += is_incomplete;
	gmt_out_raw(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
	gmt_out_line(
		out,
		"<testsuite name=\"gpumemtrace\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">",
		findings.count + 1, failures, errors, skipped);
	gmt_out_raw(out, "<testcase classname=\"gpumemtrace\" name=\"the trace is complete\">");
	if (is_incomplete) {
		gmt_out_raw(out, "<error");
		write_attribute(out, "message", job->gaps.count ? job->gaps.items[0] : job->death);
		gmt_out_raw(out, ">");
		GMT_EACH(gap, job->gaps)
			write_line(out, "", *gap);
		gmt_out_raw(out, "</error>");
	}
	gmt_out_raw(out, "</testcase>\n");
	GMT_EACH(merged, findings)
		write_case(rendering, &repeats, merged);
	gmt_out_raw(out, "</testsuite>\n</testsuites>\n");
}
