#include <inttypes.h>

#include "analysis/findings/finding.h"
#include "analysis/frameworks/table.h"

enum { MAX_SHARES = 5, MAX_OTHERS = 3 };

static const char *fix_fragmentation(struct gmt_arena *arena, const struct gmt_snapshot *snapshot)
{
	GMT_EACH(pool, snapshot->pools) {
		const char *setting = gmt_framework_of(pool)->defragment_setting;
		if (setting && pool->kind == GMT_POOL_CACHE)
			return gmt_arena_printf(
				arena, "the pool has enough room, but is fragmented; try %s",
				setting);
	}
	return "the pools have enough room, but are fragmented; trim them, or allocate long-lived buffers first";
}

static const char *fix(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
		       const struct gmt_failure *failure)
{
	uint64_t capacity = snapshot->devices.items[failure->device].capacity_bytes;
	uint64_t others_bytes = 0;
	GMT_EACH(neighbour, failure->neighbours)
		others_bytes += neighbour->bytes;

	if (capacity && failure->request_bytes > capacity)
		return "the request is larger than the whole GPU; check how its size is worked out";
	if (!failure->has_state)
		return NULL;
	if (failure->reserve_bytes >= failure->request_bytes &&
	    failure->largest_hole_bytes < failure->request_bytes)
		return fix_fragmentation(arena, snapshot);
	if (failure->device_read && failure->device_free_bytes >= failure->request_bytes)
		return "the GPU has room, so look for a memory limit that was set on this process or its pool";
	if (others_bytes + failure->device_free_bytes >= failure->request_bytes &&
	    others_bytes > failure->total_bytes / 4)
		return "it would fit without the other processes on this GPU";
	return "hold less at once: use a smaller batch, or free some of the largest holders";
}

static void find(struct gmt_search *search)
{
	struct gmt_arena *arena = search->arena;
	GMT_EACH(failure, search->snapshot->failures) {
		struct gmt_finding *finding = gmt_findings_add(
			arena, search->snapshot, search->verdict, &gmt_finding_out_of_memory,
			failure->stack, failure->request_bytes);
		if (!finding)
			return;
		finding->count = failure->count;
		finding->device = failure->device;
		finding->failure = failure;
		finding->summary = gmt_arena_printf(arena, "asked for %s and did not get it%s",
						    gmt_size(failure->request_bytes).text,
						    gmt_finding_times(arena, failure->count));
		finding->fix = fix(arena, search->snapshot, failure);
	}
}

static void describe_shares(struct gmt_details *details, const struct gmt_snapshot *snapshot,
			    const struct gmt_failure *failure)
{
	struct gmt_arena *arena = details->arena;
	for (size_t i = 0; i < failure->shares.count && (i < MAX_SHARES || details->all); i++) {
		const struct gmt_share *share = &failure->shares.items[i];
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		GMT_ADD_DETAIL(details, i ? "" : "holders", share->bytes, "%s, %s",
			       gmt_breakdown_describe(arena, snapshot, site, share->count),
			       gmt_blame_stack_text(arena, snapshot, site->stack));
	}
	const char *name = "stranded";
	GMT_EACH(share, failure->shares) {
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		uint64_t bytes = share->stranded_bytes;
		if (!bytes || bytes < share->bytes || bytes < failure->reserve_bytes / 20)
			continue;
		GMT_ADD_DETAIL(details, name, bytes, "of the pool, in gaps around %s (%s), %s",
			       gmt_breakdown_describe(arena, snapshot, site, share->count),
			       gmt_size(share->bytes).text,
			       gmt_blame_stack_text(arena, snapshot, site->stack));
		name = "";
	}
}

static void describe(struct gmt_details *details, const struct gmt_snapshot *snapshot,
		     const struct gmt_finding *finding)
{
	struct gmt_arena *arena = details->arena;
	const struct gmt_failure *failure = finding->failure;
	if (!failure->has_state)
		return;
	GMT_ADD_DETAIL(details, "in use", 0, "%s by this process on %s, of which %s was live",
		       gmt_size(failure->total_bytes).text,
		       gmt_device_label(arena, &snapshot->devices.items[failure->device]),
		       gmt_size(failure->live_bytes).text);
	const char *room =
		gmt_arena_printf(arena, "%s on the GPU",
				 failure->device_read ? gmt_size(failure->device_free_bytes).text
						      : "an unknown amount");
	if (failure->reserve_bytes)
		room = gmt_arena_printf(arena, "%s, and %s in pools, in pieces of at most %s", room,
					gmt_size(failure->reserve_bytes).text,
					gmt_size(failure->largest_hole_bytes).text);
	GMT_ADD_DETAIL(details, "free", 0, "%s", room);
	describe_shares(details, snapshot, failure);
	for (size_t i = 0; i < failure->neighbours.count && (i < MAX_OTHERS || details->all); i++) {
		const struct gmt_neighbour *other = &failure->neighbours.items[i];
		GMT_ADD_DETAIL(details, i ? "" : "others", other->bytes, "pid %" PRIu32 " %s",
			       other->pid, other->name ? other->name : "");
	}
}

const struct gmt_finding_kind gmt_finding_out_of_memory = {
	.name = "out-of-memory",
	.tag = "OUT OF MEMORY",
	.severity = GMT_SEVERITY_FATAL,
	.short_tag = "OOM",
	.find = find,
	.describe = describe,
};
