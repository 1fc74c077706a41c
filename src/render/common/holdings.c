#include "render/common/holdings.h"

struct gmt_holding gmt_holding_of_site(struct gmt_arena *arena, const struct gmt_site *site)
{
	static const char two[] = "2 ";
	const char *what = gmt_breakdown_describe(arena, site, 2);
	bool is_counted = what != site->tag.label && gmt_starts_with(what, two);
	struct gmt_holding holding = {
		.category = gmt_kind_category(site->kind),
		.device = site->device,
		.stack = site->stack,
		.site = site,
		.what = is_counted ? what + strlen(two) : what,
		.is_counted = is_counted,
	};
	/* A segment's bytes are in its pool's reserve and in the blocks carved from it. */
	if (site->kind != GMT_KIND_SEGMENT) {
		holding.bytes = site->bytes;
		holding.count = site->count;
		holding.peak_bytes = site->peak_bytes;
		holding.peak_count = site->peak_count;
	}
	return holding;
}

struct gmt_holding gmt_holding_of_pool(struct gmt_arena *arena, const struct gmt_pool *pool)
{
	return (struct gmt_holding){
		.category = GMT_CATEGORY_POOL_RESERVE,
		.device = pool->device,
		.stack = pool->stack,
		.what = gmt_arena_printf(arena,
					 pool->kind == GMT_POOL_OPAQUE
						 ? "the pool %s, whose blocks are not traced"
						 : "reserve of the pool %s",
					 pool->name),
		.bytes = gmt_pool_reserve(pool),
	};
}

const struct gmt_failure *gmt_shown_failure(const struct gmt_snapshot *snapshot, uint32_t device)
{
	const struct gmt_failure *shown = NULL;
	GMT_EACH(failure, snapshot->failures) {
		if (failure->device != device || !failure->sites.count)
			continue;
		shown = failure;
		GMT_EACH(episode, snapshot->episodes) {
			if (episode->device == device && episode->failure_event == failure->event)
				return failure;
		}
	}
	return shown;
}

/* What each site held at its GPU's failure, by the site's index. */
struct at_failure {
	const struct gmt_failure *failure;
	const struct gmt_share *share;
};

static void take_role(struct gmt_holding *holding, enum gmt_role role,
		      const struct gmt_roles moments[3], const struct gmt_share *share)
{
	const struct gmt_site *site = holding->site;
	holding->role = role;
	holding->bytes = moments[0].bytes[role];
	holding->count = gmt_roles_count(holding->bytes, site->bytes, site->count);
	holding->peak_bytes = moments[1].bytes[role];
	holding->peak_count =
		gmt_roles_count(holding->peak_bytes, site->peak_bytes, site->peak_count);
	holding->failure_bytes = moments[2].bytes[role];
	holding->failure_count =
		share ? gmt_roles_count(holding->failure_bytes, share->bytes, share->count) : 0;
}

static void split_by_role(struct gmt_arena *arena, struct gmt_holdings *holdings,
			  const struct gmt_snapshot *snapshot, size_t index, struct at_failure at)
{
	struct gmt_holding whole = holdings->items[index];
	struct gmt_roles moments[3] = { gmt_roles_now(snapshot, whole.site),
					gmt_roles_at_peak(whole.site) };
	struct gmt_roles sum = { 0 };
	if (at.share)
		moments[2] = gmt_roles_at_failure(snapshot, at.failure, at.share);
	for (enum gmt_role role = 0; role < GMT_ROLE_COUNT; role++)
		sum.bytes[role] =
			moments[0].bytes[role] + moments[1].bytes[role] + moments[2].bytes[role];
	enum gmt_role largest = gmt_roles_largest(&sum);
	take_role(&holdings->items[index], sum.bytes[largest] ? largest : whole.site->role, moments,
		  at.share);
	for (enum gmt_role role = 0; role < GMT_ROLE_COUNT; role++) {
		take_role(&whole, role, moments, at.share);
		if (role != largest && sum.bytes[role])
			GMT_PUSH(arena, *holdings, whole);
	}
}

static void split_sites(struct gmt_arena *arena, struct gmt_holdings *holdings,
			const struct gmt_snapshot *snapshot)
{
	struct at_failure *failed = gmt_arena_alloc(arena, snapshot->sites.count, sizeof(*failed));
	for (uint32_t i = 0; failed && i < snapshot->devices.count; i++) {
		const struct gmt_failure *failure = gmt_shown_failure(snapshot, i);
		for (size_t at = 0; failure && at < failure->sites.count; at++)
			failed[failure->sites.items[at].site] =
				(struct at_failure){ failure, &failure->sites.items[at] };
	}
	for (size_t i = 0; failed && i < gmt_min(snapshot->sites.count, holdings->count); i++)
		if (holdings->items[i].category == GMT_CATEGORY_LIVE)
			split_by_role(arena, holdings, snapshot, i, failed[i]);
}

/* Of a failure, only the largest live sites are kept. */
static void add_rest_of_failure(struct gmt_arena *arena, struct gmt_holdings *holdings,
				const struct gmt_failure *failure)
{
	uint64_t live_bytes = failure->live_bytes;
	GMT_EACH(share, failure->sites)
		live_bytes = gmt_excess(live_bytes, share->bytes);
	const struct gmt_holding parts[] = {
		{ GMT_CATEGORY_LIVE, .what = "smaller sites", .failure_bytes = live_bytes },
		{ GMT_CATEGORY_POOL_RESERVE, .what = "reserve of all pools",
		  .failure_bytes = failure->reserve_bytes },
		{ GMT_CATEGORY_CONTEXT, .what = "all of the context overhead",
		  .failure_bytes = gmt_excess(failure->total_bytes,
					      failure->live_bytes + failure->reserve_bytes) },
	};
	for (size_t i = 0; i < GMT_LENGTH(parts); i++) {
		struct gmt_holding part = parts[i];
		part.device = failure->device;
		part.stack = GMT_NONE;
		if (part.failure_bytes)
			GMT_PUSH(arena, *holdings, part);
	}
}

/* The reserve at the peak is known only as what the sites leave of the total. */
static void add_remainders(struct gmt_arena *arena, struct gmt_holdings *holdings,
			   const struct gmt_snapshot *snapshot, uint32_t device)
{
	int64_t unexplained_bytes = gmt_breakdown(snapshot, device).unexplained_bytes;
	uint64_t peak_bytes = snapshot->devices.items[device].total_at_peak_bytes;
	GMT_EACH(holding, *holdings) {
		if (holding->device == device && holding->category != GMT_CATEGORY_UNCHARGED)
			peak_bytes = gmt_excess(peak_bytes, holding->peak_bytes);
	}
	bool is_exact = snapshot->devices.items[device].source == GMT_SOURCE_KERNEL;
	if (peak_bytes)
		GMT_PUSH(arena, *holdings,
			 (struct gmt_holding){
				 GMT_CATEGORY_POOL_RESERVE, device, GMT_NONE,
				 .what = is_exact ? "reserve of all pools"
						  : "reserve of all pools, and what is unexplained",
				 .peak_bytes = peak_bytes });
	if (unexplained_bytes > 0)
		GMT_PUSH(arena, *holdings,
			 (struct gmt_holding){ GMT_CATEGORY_UNEXPLAINED, device, GMT_NONE,
					       .what = "unexplained",
					       .bytes = (uint64_t)unexplained_bytes });
	const struct gmt_failure *failure = gmt_shown_failure(snapshot, device);
	if (failure)
		add_rest_of_failure(arena, holdings, failure);
}

static void mark(struct gmt_holdings *holdings, const struct gmt_finding *finding)
{
	GMT_EACH(site, finding->sites) {
		if (*site < holdings->count && !holdings->items[*site].finding)
			holdings->items[*site].finding = finding;
	}
}

struct gmt_holdings gmt_holdings(struct gmt_arena *arena, const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct gmt_holdings holdings = { 0 };
	GMT_EACH(site, snapshot->sites) {
		if (!GMT_PUSH(arena, holdings, gmt_holding_of_site(arena, site)))
			return (struct gmt_holdings){ 0 };
	}
	GMT_EACH(finding, member->verdict.findings)
		mark(&holdings, finding);
	GMT_EACH(doubt, member->verdict.doubts)
		mark(&holdings, doubt);
	split_sites(arena, &holdings, snapshot);
	GMT_EACH(pool, snapshot->pools)
		GMT_PUSH(arena, holdings, gmt_holding_of_pool(arena, pool));
	for (uint32_t i = 0; i < snapshot->devices.count; i++)
		add_remainders(arena, &holdings, snapshot, i);
	return holdings;
}

const char *gmt_holding_category(const struct gmt_holding *holding)
{
	return holding->category == GMT_CATEGORY_UNEXPLAINED
		       ? "unexplained"
		       : gmt_category_names[holding->category];
}
