/* Annotations for GitHub Actions. */
#include "render/common/words.h"
#include "render/export/export.h"

static const char *const escapes[] = { "%25", "%0D", "%0A", "%3A", "%2C" };

static void write_message(struct gmt_out *out, const char *label, const char *text)
{
	if (!text)
		return;
	gmt_out_raw(out, label);
	gmt_out_escaped(out, text, "%\r\n", escapes);
}

static const char *relative_to(const char *path, const char *workspace)
{
	size_t length = workspace ? strlen(workspace) : 0;
	while (length && workspace[length - 1] == '/')
		length--;
	return length && strncmp(path, workspace, length) == 0 && path[length] == '/'
		       ? path + length + 1
		       : path;
}

/* A script may be known by a path from the folder that its process started in. */
static const char *full_path(struct gmt_arena *arena, const char *directory, const char *file)
{
	if (file[0] == '/' || !directory)
		return file;
	while (gmt_starts_with(file, "./"))
		file += 2;
	return gmt_arena_printf(arena, "%s%s%s", directory,
				gmt_ends_with(directory, "/") ? "" : "/", file);
}

static void annotate(const struct gmt_rendering *rendering, const struct gmt_merged *merged,
		     const char *workspace)
{
	struct gmt_out *out = rendering->out;
	const struct gmt_finding *finding = merged->finding;
	const struct gmt_location *location = finding->place.location;
	gmt_out_raw(out,
		    finding->fails || gmt_merged_was_fatal(merged) ? "::error " : "::warning ");
	if (location && location->file) {
		const char *path =
			full_path(rendering->arena, merged->member->snapshot->process.directory,
				  location->file);
		gmt_out_raw(out, "file=");
		gmt_out_escaped(out, relative_to(path, workspace), "%\r\n:,", escapes);
		gmt_out_raw(out, ",line=");
		gmt_out_number(out, location->line);
		gmt_out_raw(out, ",");
	}
	write_message(out, "title=gpumemtrace ", finding->kind->name);
	write_message(out, "::", gmt_words_sentence(rendering->arena, merged));
	if (rendering->job->members.count > 1)
		write_message(out, "%0Ain: ",
			      gmt_job_name_members(rendering->arena, rendering->job, merged));
	write_message(out, "%0Aheld by: ", finding->held_by);
	write_message(out, "%0Afix: ", finding->fix);
	gmt_out_raw(out, "\n");
}

void gmt_render_github(const struct gmt_rendering *rendering, const char *workspace)
{
	struct gmt_merged_list findings = gmt_job_merge_findings(rendering->arena, rendering->job);
	GMT_EACH(merged, findings) {
		if (merged->finding->fails ||
		    (!merged->finding->excused_by && !gmt_finding_is_doubt(merged->finding)))
			annotate(rendering, merged, workspace);
	}
	if (rendering->job->gaps.count) {
		write_message(rendering->out, "::error title=gpumemtrace incomplete::",
			      rendering->job->gaps.items[0]);
		gmt_out_raw(rendering->out, "\n");
	}
}
