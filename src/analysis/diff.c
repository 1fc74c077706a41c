#include "analysis/diff.h"

#include <stdlib.h>

static void add(struct gmt_arena *arena, struct gmt_diff *diff, uint64_t key,
		enum gmt_diff_side side, const struct gmt_change *part)
{
	void **slot = gmt_map_slot(arena, &diff->indexes, key);
	if (!slot || (!*slot && !GMT_APPEND(arena, diff->changes)))
		return;
	if (!*slot)
		*slot = (void *)diff->changes.count;

	struct gmt_change *change = &diff->changes.items[(size_t)*slot - 1];
	struct gmt_change sums = *change;
	if (!sums.bytes[side] || part->largest_bytes > sums.largest_bytes)
		*change = *part;
	for (size_t i = 0; i < 2; i++) {
		change->bytes[i] = sums.bytes[i] + (i == side ? part->largest_bytes : 0);
		change->count[i] = sums.count[i] + (i == side ? part->count[side] : 0);
	}
}

void gmt_diff_add(struct gmt_arena *arena, struct gmt_diff *diff,
		  const struct gmt_snapshot *snapshot, enum gmt_diff_side side)
{
	struct gmt_breakdown sum = gmt_breakdown_all(snapshot);
	diff->sums[side].total_bytes += sum.total_bytes;
	diff->sums[side].live_bytes += sum.live_bytes;
	diff->sums[side].reserve_bytes += sum.reserve_bytes;
	diff->sums[side].context_bytes += sum.context_bytes;

	GMT_EACH(site, snapshot->sites) {
		struct gmt_change part = { .category = gmt_kind_category(site->kind),
					   .snapshot = snapshot,
					   .site = site };
		part.largest_bytes = diff->at_peak ? site->peak_bytes : site->bytes;
		part.count[side] = diff->at_peak ? site->peak_count : site->count;
		if (!part.largest_bytes)
			continue;
		part.place = gmt_blame(snapshot, site->stack);
		add(arena, diff,
		    gmt_hash_word(diff->by_line ? part.place.key : part.place.lasting_key,
				  site->kind),
		    side, &part);
	}
	GMT_EACH(pool, snapshot->pools) {
		struct gmt_change part = { .category = GMT_CATEGORY_POOL_RESERVE,
					   .snapshot = snapshot,
					   .pool = pool };
		part.largest_bytes = gmt_pool_reserve(pool);
		part.place = gmt_blame(snapshot, pool->stack);
		if (part.largest_bytes && !diff->at_peak)
			add(arena, diff, gmt_hash_text(pool->kind, pool->name), side, &part);
	}
}

static uint64_t size_of(const struct gmt_change *change)
{
	return gmt_max(change->bytes[0], change->bytes[1]) -
	       gmt_min(change->bytes[0], change->bytes[1]);
}

static int largest_first(const void *a, const void *b)
{
	const struct gmt_change *first = a;
	const struct gmt_change *second = b;
	int order = gmt_order(size_of(second), size_of(first));
	return order ? order : gmt_order(first->category, second->category);
}

void gmt_diff_finish(struct gmt_diff *diff)
{
	if (diff->changes.count)
		qsort(diff->changes.items, diff->changes.count, sizeof(struct gmt_change),
		      largest_first);
	while (diff->changes.count && !size_of(&diff->changes.items[diff->changes.count - 1]))
		diff->changes.count--;
}

const struct gmt_change *gmt_diff_largest(const struct gmt_diff *diff, bool rose)
{
	const struct gmt_change *largest = NULL;
	GMT_EACH(change, diff->changes) {
		if (change->site && change->category != GMT_CATEGORY_UNCHARGED &&
		    (gmt_change_bytes(change) > 0) == rose &&
		    size_of(change) > (largest ? size_of(largest) : 0))
			largest = change;
	}
	return largest;
}
