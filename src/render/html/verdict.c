/* The HTML report's data on the job's findings. */
#include <inttypes.h>

#include "base/units.h"
#include "render/common/timeline.h"
#include "render/html/parts.h"
#include "render/text/parts.h"

enum { MAX_FINDINGS = 200, MAX_HOLDERS = 5, MAX_OTHERS = 3 };

const char *gmt_html_tone(const struct gmt_finding *finding)
{
	if (finding->fails || finding->kind == GMT_FINDING_OUT_OF_MEMORY)
		return "bad";
	return finding->excused_by || finding->kind == GMT_FINDING_INCONCLUSIVE ? "quiet"
										: "warning";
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

static void write_place(struct gmt_page *page, const struct gmt_snapshot *snapshot,
			const char *name, uint32_t stack)
{
	if (stack != GMT_NONE)
		write_detail(page, name, gmt_blame_stack_text(page->arena, snapshot, stack));
}

static void write_failure(struct gmt_page *page, const struct gmt_snapshot *snapshot,
			  const struct gmt_failure *failure)
{
	struct gmt_arena *arena = page->arena;
	write_detail(page, "in use",
		     gmt_arena_printf(arena, "%s by this process, of which %s was live",
				      gmt_size(failure->total_bytes).text,
				      gmt_size(failure->live_bytes).text));
	write_detail(
		page, "free",
		gmt_arena_printf(arena, "%s on the GPU, and %s in pools, in pieces of at most %s",
				 failure->device_read ? gmt_size(failure->device_free_bytes).text
						      : "an unknown amount",
				 gmt_size(failure->reserve_bytes).text,
				 gmt_size(failure->largest_hole_bytes).text));
	for (size_t i = 0; i < gmt_min(failure->shares.count, MAX_HOLDERS); i++) {
		const struct gmt_share *share = &failure->shares.items[i];
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		const char *pinning =
			share->pinning_bytes > share->bytes
				? gmt_arena_printf(arena, ", pinning %s of free space",
						   gmt_size(share->pinning_bytes).text)
				: "";
		write_detail(page, i ? "" : "holders",
			     gmt_arena_printf(
				     arena, "%s: %s, %s%s", gmt_size(share->bytes).text,
				     gmt_breakdown_describe(arena, snapshot, site, share->count),
				     gmt_blame_stack_text(arena, snapshot, site->stack), pinning));
	}
	for (size_t i = 0; i < gmt_min(failure->neighbours.count, MAX_OTHERS); i++) {
		const struct gmt_neighbour *other = &failure->neighbours.items[i];
		write_detail(page, i ? "" : "others",
			     gmt_arena_printf(arena, "%s: pid %" PRIu32 " %s",
					      gmt_size(other->bytes).text, other->pid,
					      other->name ? other->name : ""));
	}
}

static void write_details(struct gmt_page *page, const struct gmt_job *job,
			  const struct gmt_merged *merged)
{
	const struct gmt_finding *finding = merged->finding;
	const struct gmt_snapshot *snapshot = merged->member->snapshot;
	gmt_json_open(&page->json, "details", '[');
	write_detail(page, "allowed by", finding->excused_by);
	if (job->members.count > 1)
		write_detail(
			page, "in",
			gmt_arena_printf(page->arena,
					 merged->members.count > 1 ? "%s, %s in all" : "%s only",
					 gmt_job_name_members(page->arena, job, merged),
					 gmt_size(merged->bytes).text));
	if (finding->bad_free) {
		write_place(page, snapshot, "allocated", finding->bad_free->allocation_stack);
		write_place(page, snapshot, "first free", finding->bad_free->first_free_stack);
	}
	if (finding->failure && finding->failure->examined)
		write_failure(page, snapshot, finding->failure);
	write_detail(page, "held by", finding->held_by);
	write_detail(page, "rate", gmt_text_rate(page->arena, finding));
	write_detail(page, "fix", finding->fix);
	gmt_json_close(&page->json, ']');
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
	gmt_json_text(json, "tag", gmt_text_tag(finding));
	gmt_json_text(json, "tone", gmt_html_tone(finding));
	gmt_html_text(page, "sentence", gmt_text_sentence(page->arena, merged));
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
		write_detail(
			page, "idle",
			gmt_arena_printf(arena,
					 "%s made %" PRIu64
					 " context%s that never held any data, costing %s in %s",
					 gmt_blame_stack_text(arena, merged->member->snapshot,
							      merged->stack),
					 merged->count, gmt_plural(merged->count),
					 gmt_size(merged->bytes).text,
					 gmt_job_name_members(arena, job, merged)));
	gmt_json_close(&page->json, ']');
}

void gmt_html_verdict(struct gmt_page *page, const struct gmt_job *job, size_t first_view)
{
	struct gmt_json *json = &page->json;
	struct gmt_merged_list findings = gmt_job_merge_findings(page->arena, job);
	if (job->members.count) {
		const struct gmt_process *process = &job->members.items[0].snapshot->process;
		gmt_html_text(page, "title", gmt_text_command(page->arena, process->command));
		gmt_json_bool(json, "isSimulated", process->simulated);
		gmt_html_text(page, "opening", gmt_text_opening(page->arena, job, &findings));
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
