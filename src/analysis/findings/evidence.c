#include "analysis/findings/evidence.h"

uint64_t gmt_evidence_key(const struct gmt_search *search, const struct gmt_site *site)
{
	return gmt_hash_word(gmt_blame(search->snapshot, site->stack).key, site->device);
}

static uint64_t symptom_key(const struct gmt_search *search, const struct gmt_symptom *symptom,
			    const struct gmt_site *site)
{
	return gmt_hash_word(gmt_evidence_key(search, site), (uintptr_t)symptom);
}

const struct gmt_evidence *gmt_evidence_get(const struct gmt_search *search,
					    const struct gmt_symptom *symptom,
					    const struct gmt_site *site)
{
	return gmt_map_get(&search->evidence_by_key, symptom_key(search, symptom, site));
}

struct gmt_evidence *gmt_evidence_add(struct gmt_search *search, const struct gmt_symptom *symptom,
				      const struct gmt_site *site, uint64_t bytes, uint64_t count)
{
	uint64_t key = symptom_key(search, symptom, site);
	struct gmt_evidence *evidence =
		gmt_map_record(search->arena, &search->evidence_by_key, key, sizeof(*evidence));
	uint32_t *index = evidence ? GMT_APPEND(search->arena, evidence->sites) : NULL;
	if (!index)
		return NULL;
	if (!evidence->symptom) {
		evidence->symptom = symptom;
		evidence->next = search->evidence;
		search->evidence = evidence;
	}
	*index = (uint32_t)(site - search->snapshot->sites.items);
	if (bytes >= evidence->largest_bytes) {
		evidence->largest_bytes = bytes;
		evidence->site = site;
	}
	evidence->bytes += bytes;
	evidence->count += count;
	evidence->held_bytes += site->bytes;
	evidence->workspace_bytes += site->workspace ? bytes : 0;
	return evidence;
}

const char *gmt_evidence_describe(const struct gmt_search *search,
				  const struct gmt_evidence *evidence)
{
	struct gmt_site site = *evidence->site;
	if (evidence->workspace_bytes < evidence->bytes / 4 * 3)
		site.workspace = NULL;
	return gmt_breakdown_describe(search->arena, &site, evidence->count);
}

void gmt_evidence_conclude(struct gmt_search *search)
{
	for (const struct gmt_evidence *each = search->evidence; each; each = each->next) {
		if (each->bytes < each->symptom->least_bytes)
			continue;
		struct gmt_finding *finding =
			gmt_findings_add(search->arena, search->snapshot, search->verdict,
					 each->symptom->kind, each->site->stack, each->bytes);
		if (!finding)
			return;
		finding->count = each->count;
		finding->device = each->site->device;
		finding->site = (uint32_t)(each->site - search->snapshot->sites.items);
		finding->sites.items = each->sites.items;
		finding->sites.count = each->sites.count;
		finding->held_by = each->site->held_by;
		each->symptom->explain(search, each, finding);
	}
}
