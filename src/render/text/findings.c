#include <inttypes.h>

#include "base/units.h"
#include "render/text/parts.h"

enum { MAX_FINDINGS = 6, MAX_DOUBTS = 2, MAX_LINE_BYTES = 120 };

enum gmt_style gmt_text_tone(const struct gmt_finding *finding)
{
	if (gmt_finding_is_bad(finding))
		return GMT_STYLE_BAD;
	return finding->excused_by ? GMT_STYLE_STRONG : GMT_STYLE_DOUBT;
}

static void write_source(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			 const struct gmt_location *location)
{
	if (!location || !location->file || !location->line)
		return;
	struct gmt_arena scratch = { 0 };
	char *line = gmt_words_read_source(&scratch, snapshot, location->file);
	for (uint32_t number = 1; line && number < location->line; number++)
		line = (line = strchr(line, '\n')) ? line + 1 : NULL;
	if (line) {
		line += strspn(line, " \t");
		line[strcspn(line, "\r\n")] = '\0';
		for (char *tab = line; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		size_t shown = gmt_min(strlen(line), MAX_LINE_BYTES);
		while (shown && (line[shown] & 0xC0) == 0x80)
			shown--;
		gmt_style_write(rendering->out, GMT_STYLE_STRONG, "          %.*s%s", (int)shown,
				line, line[shown] ? "..." : "");
		gmt_out_raw(rendering->out, "\n");
	}
	gmt_arena_finish(&scratch);
}

static void write_detail(const struct gmt_rendering *rendering, struct gmt_detail detail)
{
	if (detail.bytes)
		detail.text = gmt_arena_printf(rendering->arena, "%8s  %s",
					       gmt_size(detail.bytes).text, detail.text);
	gmt_text_wrap(rendering->out, GMT_STYLE_FAINT,
		      gmt_arena_printf(rendering->arena, "      %-10s ", detail.name),
		      detail.bytes ? 27 : 17, detail.text);
}

static void write_stack(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			uint32_t stack)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	for (size_t i = 0; i < trace.count; i++)
		gmt_out_line(rendering->out, "      %-10s %s", i ? "" : "stack",
			     gmt_words_location(rendering->arena, trace.items[i]));
}

/* `previous` is the finding above, or NULL. */
static void write_finding(const struct gmt_rendering *rendering, const struct gmt_merged *merged,
			  const struct gmt_finding *previous)
{
	struct gmt_arena *arena = rendering->arena;
	const struct gmt_finding *finding = merged->finding;
	const struct gmt_snapshot *snapshot = merged->member->snapshot;
	gmt_text_wrap(rendering->out, gmt_text_tone(finding), gmt_words_tag(finding), 6,
		      gmt_arena_printf(arena, "  %s%s%s", gmt_words_sentence(arena, merged),
				       finding->excused_by ? "; allowed by " : "",
				       finding->excused_by ? finding->excused_by : ""));
	bool was_printed = rendering->brief && snapshot->trigger == GMT_TRIGGER_EXIT &&
			   finding->failure && finding->failure->was_printed;
	if (was_printed)
		write_detail(rendering,
			     (struct gmt_detail){ "", "reported above, when it happened", 0 });
	if ((finding->excused_by || was_printed) && !rendering->all)
		return;

	write_source(rendering, snapshot, finding->place.location);
	struct gmt_details details =
		gmt_words_details(arena, rendering->job, merged, rendering->all);
	bool is_repeated = finding->fix && previous && !previous->excused_by &&
			   gmt_same_text(previous->fix, finding->fix);
	for (size_t i = 0; finding->advice.count > 1 && i < finding->advice.count; i++)
		GMT_ADD_DETAIL(&details, i ? "" : "fix", 0, "%zu. %s", i + 1,
			       finding->advice.items[i].text);
	if (finding->fix && finding->advice.count <= 1)
		GMT_ADD_DETAIL(&details, "fix", 0, "%s", is_repeated ? "as above" : finding->fix);
	GMT_EACH(detail, details)
		write_detail(rendering, *detail);
	if (rendering->all)
		write_stack(rendering, snapshot, finding->stack);
}

void gmt_text_findings(const struct gmt_rendering *rendering,
		       const struct gmt_merged_list *findings)
{
	size_t shown = 0;
	size_t doubts = 0;
	GMT_EACH(merged, *findings) {
		doubts += gmt_finding_is_doubt(merged->finding);
		if (!rendering->all && (shown == MAX_FINDINGS || doubts > MAX_DOUBTS))
			break;
		write_finding(rendering, merged, shown ? merged[-1].finding : NULL);
		gmt_out_raw(rendering->out, "\n");
		shown++;
	}
	if (shown < findings->count) {
		gmt_out_line(rendering->out, "and %zu more, which --all lists",
			     findings->count - shown);
		gmt_out_raw(rendering->out, "\n");
	}
}

void gmt_text_suppressions(const struct gmt_rendering *rendering)
{
	GMT_EACH(suppression, rendering->job->suppressions) {
		if (suppression->used_count)
			gmt_out_line(rendering->out,
				     "used suppression    leak:%s (%" PRIu64 " finding%s, %s)",
				     suppression->pattern, suppression->used_count,
				     gmt_plural(suppression->used_count),
				     gmt_size(suppression->used_bytes).text);
	}
	GMT_EACH(suppression, rendering->job->suppressions) {
		if (!suppression->used_count)
			gmt_out_line(rendering->out, "unused suppression  leak:%s (line %zu)",
				     suppression->pattern, suppression->line);
	}
}
