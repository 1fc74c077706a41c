/* The HTML report's data on the job's findings. */
#include "render/common/holdings.h"
#include "render/common/timeline.h"
#include "render/common/words.h"
#include "render/html/parts.h"

enum { MAX_FINDINGS = 200 };

static const char *tone_of(const struct gmt_finding *finding)
{
	if (gmt_finding_is_bad(finding))
		return "bad";
	return finding->excused_by || gmt_finding_is_doubt(finding) ? "quiet" : "warning";
}

static void write_detail(struct gmt_page *page, const char *name, const char *text)
{
	if (!text)
		return;
	gmt_json_open(&page->json, NULL, '[');
	gmt_json_text(&page->json, NULL, name);
	gmt_html_text(page, NULL, text);
	gmt_json_close(&page->json, ']');
}

static void write_details(struct gmt_page *page, const struct gmt_job *job,
			  const struct gmt_merged *merged)
{
	struct gmt_details details = gmt_words_details(page->arena, job, merged, false);
	gmt_json_open(&page->json, "details", '[');
	write_detail(page, "allowed by", merged->finding->excused_by);
	GMT_EACH(detail, details)
		write_detail(page, detail->name,
			     detail->bytes
				     ? gmt_arena_printf(page->arena, "%s: %s",
							gmt_size(detail->bytes).text, detail->text)
				     : detail->text);
	write_detail(page, "fix", merged->finding->advice.count ? NULL : merged->finding->fix);
	gmt_json_close(&page->json, ']');
	gmt_json_open(&page->json, "advice", '[');
	GMT_EACH(advice, merged->finding->advice)
		gmt_html_text(page, NULL, advice->text);
	gmt_json_close(&page->json, ']');
}

/* Of several on one GPU, the one that the pictures have. */
static bool is_shown_failure(const struct gmt_snapshot *snapshot, const struct gmt_failure *failure)
{
	const struct gmt_failure *shown =
		failure ? gmt_shown_failure(snapshot, failure->device) : NULL;
	return failure && (!shown || shown == failure);
}

static void write_finding(struct gmt_page *page, const struct gmt_job *job,
			  const struct gmt_merged *merged, size_t first_view)
{
	struct gmt_json *json = &page->json;
	const struct gmt_finding *finding = merged->finding;
	const struct gmt_snapshot *snapshot = merged->member->snapshot;
	uint64_t floors[GMT_MAX_WINDOWS];
	gmt_timeline_of_finding(snapshot, finding, floors);
	gmt_json_open(json, NULL, '{');
	gmt_json_text(json, "tag", gmt_words_tag(finding));
	gmt_json_text(json, "tone", tone_of(finding));
	gmt_json_bool(json, "isFailure", is_shown_failure(snapshot, finding->failure));
	gmt_html_text(page, "sentence", gmt_words_sentence(page->arena, merged));
	gmt_json_number(json, "view", first_view + (size_t)(merged->member - job->members.items));
	gmt_json_optional(json, "device", finding->device);
	gmt_json_optional(json, "call", gmt_calls_stack(&page->calls, snapshot, finding->stack));
	gmt_json_optional(json, "place",
			  gmt_calls_blame(&page->calls, snapshot, finding->place.location));
	gmt_html_numbers(page, "floors", floors, snapshot->window_ms.count);
	gmt_json_open(json, "sites", '[');
	GMT_EACH(site, finding->sites)
		gmt_json_number(json, NULL, *site);
	gmt_json_close(json, ']');
	write_details(page, job, merged);
	gmt_json_close(json, '}');
}

static void write_job_remarks(struct gmt_page *page, const struct gmt_job *job)
{
	struct gmt_arena *arena = page->arena;
	struct gmt_oddities oddities = gmt_job_odd_ranks(arena, job);
	struct gmt_merged_list idle = gmt_job_idle_contexts(arena, job);
	gmt_json_open(&page->json, "remarks", '[');
	write_detail(page, "ranks", gmt_job_missing_ranks(arena, job));
	GMT_EACH(oddity, oddities)
		write_detail(page, "odd", oddity->text);
	GMT_EACH(merged, idle)
		write_detail(page, "idle", gmt_words_idle_context(arena, job, merged));
	gmt_json_close(&page->json, ']');
}

void gmt_html_verdict(struct gmt_page *page, const struct gmt_job *job, size_t first_view)
{
	struct gmt_json *json = &page->json;
	struct gmt_merged_list findings = gmt_job_merge_findings(page->arena, job);
	if (job->members.count) {
		const struct gmt_process *process = &job->members.items[0].snapshot->process;
		gmt_html_text(page, "title", gmt_words_command(page->arena, process->command));
		gmt_json_bool(json, "isSimulated", process->simulated);
		/* The card of a leak or a failure is the page's headline. */
		struct gmt_opening opening = gmt_words_opening(page->arena, job, &findings);
		if (opening.answer != GMT_ANSWER_LEAK && !opening.after)
			gmt_html_text(page, "opening",
				      gmt_arena_printf(page->arena, "%s%s", opening.headline,
						       opening.rest));
		gmt_json_bool(json, "isInDoubt", opening.answer == GMT_ANSWER_NOT_SURE);
	}
	/* Nobody expects the snapshot of a failure to be of a whole run. */
	bool is_of_failure = job->members.count == 1 &&
			     job->members.items[0].snapshot->trigger == GMT_TRIGGER_OUT_OF_MEMORY;
	gmt_json_open(json, "gaps", '[');
	for (size_t i = 0; !is_of_failure && i < job->gaps.count; i++)
		gmt_html_text(page, NULL, job->gaps.items[i]);
	gmt_json_close(json, ']');
	write_job_remarks(page, job);
	gmt_json_number(json, "findingCount", findings.count);
	gmt_json_open(json, "findings", '[');
	for (size_t i = 0; i < gmt_min(findings.count, MAX_FINDINGS); i++)
		write_finding(page, job, &findings.items[i], first_view);
	gmt_json_close(json, ']');
}
