/* Buffers that a native program had to free itself, and did not. */
#include "analysis/findings/evidence.h"

static const struct gmt_symptom swept;

static void explain_unfreed(struct gmt_search *search, const struct gmt_evidence *evidence,
			    struct gmt_finding *finding)
{
	finding->summary = gmt_arena_printf(
		search->arena, "allocated %s in %s that %s", gmt_size(evidence->bytes).text,
		gmt_evidence_describe(search, evidence),
		evidence->symptom == &swept ? "only the context's destruction freed"
					    : "nothing freed");
	finding->fix =
		"free it on every exit path, or give it to an owner whose destructor frees it";
}

static void explain_static(struct gmt_search *search, const struct gmt_evidence *evidence,
			   struct gmt_finding *finding)
{
	finding->summary =
		gmt_arena_printf(search->arena,
				 "left %s to a static object's destructor, which runs after the "
				 "CUDA runtime has shut down, when a free cannot be seen",
				 gmt_size(evidence->bytes).text);
	finding->fix = "this would be settled by freeing it before main returns";
}

static const struct gmt_symptom left_at_exit = { &gmt_finding_unfreed, 0, explain_unfreed };
static const struct gmt_symptom swept = { &gmt_finding_unfreed, 0, explain_unfreed };
static const struct gmt_symptom left_to_static = { &gmt_finding_inconclusive, 0, explain_static };

/* A library that is linked statically lies inside the program, and only symbols give it away. */
static bool is_in_static_library(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, site->stack, &trace);
	for (size_t i = 0; i < trace.count && !trace.items[i]->file; i++)
		if (GMT_ANY_OF(gmt_starts_with, trace.items[i]->function, "cublas", "cudnn",
			       "cufft", "curand", "cusolver", "cusparse", "nccl"))
			return true;
	return false;
}

static void find(struct gmt_search *search)
{
	const struct gmt_snapshot *snapshot = search->snapshot;
	bool has_ended = snapshot->ending == GMT_ENDING_EXIT;
	GMT_EACH(site, snapshot->sites) {
		if (!site->tag.own || snapshot->process.language ||
		    !(site->swept_count || (has_ended && site->count)) ||
		    is_in_static_library(snapshot, site))
			continue;
		if (site->swept_count)
			gmt_evidence_add(search, &swept, site, site->swept_bytes,
					 site->swept_count);
		if (has_ended && site->count > site->static_count)
			gmt_evidence_add(search, &left_at_exit, site,
					 gmt_excess(site->bytes, site->static_bytes),
					 site->count - site->static_count);
		if (has_ended && site->static_count)
			gmt_evidence_add(search, &left_to_static, site, site->static_bytes,
					 site->count);
	}
}

const struct gmt_finding_kind gmt_finding_unfreed = {
	.name = "unfreed",
	.tag = "LEAK",
	.severity = GMT_SEVERITY_FAILING,
	.is_leak = true,
	.find = find,
};
