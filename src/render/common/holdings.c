#include "render/common/holdings.h"

struct gmt_holding gmt_holding_of_site(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				       const struct gmt_site *site)
{
	static const char two[] = "2 ";
	const char *what = gmt_breakdown_describe(arena, snapshot, site, 2);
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

/* The reserve at the peak is known only as what the sites leave of the total. */
static void add_remainders(struct gmt_holdings *holdings, const struct gmt_snapshot *snapshot,
			   uint32_t device)
{
	int64_t unexplained_bytes = gmt_breakdown(snapshot, device).unexplained_bytes;
	uint64_t peak_bytes = snapshot->devices.items[device].total_at_peak_bytes;
	GMT_EACH(holding, *holdings) {
		if (holding->device == device && holding->category != GMT_CATEGORY_UNCHARGED)
			peak_bytes = gmt_excess(peak_bytes, holding->peak_bytes);
	}
	bool is_exact = snapshot->devices.items[device].source == GMT_SOURCE_KERNEL;
	if (peak_bytes)
		holdings->items[holdings->count++] = (struct gmt_holding){
			GMT_CATEGORY_POOL_RESERVE, device, GMT_NONE,
			.what = is_exact ? "reserve of all pools"
					 : "reserve of all pools, and what is unexplained",
			.peak_bytes = peak_bytes
		};
	if (unexplained_bytes > 0)
		holdings->items[holdings->count++] =
			(struct gmt_holding){ GMT_CATEGORY_UNEXPLAINED, device, GMT_NONE,
					      .what = "unexplained",
					      .bytes = (uint64_t)unexplained_bytes };
}

static void mark(struct gmt_holdings *holdings, const struct gmt_finding *finding)
{
	GMT_EACH(site, finding->sites) {
		if (!holdings->items[*site].finding)
			holdings->items[*site].finding = finding;
	}
}

struct gmt_holdings gmt_holdings(struct gmt_arena *arena, const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct gmt_holdings holdings;
	if (!GMT_RESERVE(arena, holdings,
			 snapshot->sites.count + snapshot->pools.count +
				 2 * snapshot->devices.count))
		return holdings;
	GMT_EACH(site, snapshot->sites)
		holdings.items[holdings.count++] = gmt_holding_of_site(arena, snapshot, site);
	GMT_EACH(pool, snapshot->pools)
		holdings.items[holdings.count++] = gmt_holding_of_pool(arena, pool);
	for (uint32_t i = 0; i < snapshot->devices.count; i++)
		add_remainders(&holdings, snapshot, i);
	GMT_EACH(finding, member->verdict.findings)
		mark(&holdings, finding);
	GMT_EACH(doubt, member->verdict.doubts)
		mark(&holdings, doubt);
	return holdings;
}

const char *gmt_holding_category(const struct gmt_holding *holding)
{
	return holding->category == GMT_CATEGORY_UNEXPLAINED
		       ? "unexplained"
		       : gmt_category_names[holding->category];
}
