#include "analysis/findings/over_budget.h"

static void check_limit(struct gmt_search *search, uint32_t stack, uint64_t bytes, uint64_t limit,
			const char *what, const char *flag)
{
	struct gmt_finding *finding =
		bytes > limit ? gmt_findings_add(search->arena, search->snapshot, search->verdict,
						 &gmt_finding_over_budget, stack, bytes)
			      : NULL;
	if (!finding)
		return;
	finding->limit = flag;
	finding->summary = gmt_arena_printf(
		search->arena, "is where %s reached %s, which is %s over the limit of %s", what,
		gmt_size(bytes).text, gmt_size(bytes - limit).text, gmt_size(limit).text);
	finding->fix = gmt_arena_printf(search->arena, "use less, or raise %s", flag);
}

static bool counts_as_growth(const struct gmt_finding *finding)
{
	return finding->kind == &gmt_finding_growing && !finding->excused_by;
}

static void limit_growth(struct gmt_search *search, uint64_t limit)
{
	uint64_t bytes = 0;
	uint32_t stack = GMT_NONE;
	GMT_EACH(finding, search->verdict->findings) {
		if (counts_as_growth(finding)) {
			stack = bytes ? stack : finding->stack;
			bytes += finding->bytes;
		}
	}
	GMT_EACH(finding, search->verdict->findings) {
		if (counts_as_growth(finding)) {
			finding->excused_by =
				finding->fails && bytes <= limit ? "--max-growth" : NULL;
			finding->fails = bytes > limit;
		}
	}
	check_limit(search, stack, bytes, limit, "growth", "--max-growth");
}

static uint32_t largest_overhead(const struct gmt_snapshot *snapshot, uint32_t device)
{
	const struct gmt_site *largest = NULL;
	GMT_EACH(site, snapshot->sites) {
		if (site->device == device &&
		    gmt_kind_category(site->kind) == GMT_CATEGORY_CONTEXT &&
		    (!largest || site->bytes > largest->bytes))
			largest = site;
	}
	return largest ? largest->stack : GMT_NONE;
}

void gmt_over_budget_find(struct gmt_search *search, const struct gmt_options *options)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	if (options->max_growth_bytes != GMT_NO_LIMIT)
		limit_growth(search, options->max_growth_bytes);
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		const struct gmt_device *device = &snapshot->devices.items[i];
		uint32_t overhead = largest_overhead(snapshot, i);
		check_limit(search, device->peak_live_bytes ? device->peak_stack : overhead,
			    device->peak_total_bytes, options->max_peak_bytes, "the peak",
			    "--max-peak");
		check_limit(search, device->peak_stack, device->peak_live_bytes,
			    options->max_live_bytes, "live memory", "--max-live");
		check_limit(search, overhead, device->peak_context_bytes,
			    options->max_context_bytes, "context overhead", "--max-context");
	}
}

const struct gmt_finding_kind gmt_finding_over_budget = {
	.name = "over-budget",
	.tag = "OVER BUDGET",
	.severity = GMT_SEVERITY_FAILING,
};
