#include "analysis/common/diff.h"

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
	if (part->largest_bytes > sums.largest_bytes)
		*change = *part;
	change->bytes[side] = sums.bytes[side] + part->largest_bytes;
	change->count[side] = sums.count[side] + part->count[side];
}

void gmt_diff_add(struct gmt_arena *arena, struct gmt_diff *diff,
		  const struct gmt_snapshot *snapshot, enum gmt_diff_side side)
{
	struct gmt_breakdown sum = gmt_breakdown_all(snapshot);
	diff->processes[side]++;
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
		part.group = gmt_hash_word(diff->by_line ? part.place.key : part.place.lasting_key,
					   site->kind);
		add(arena, diff, gmt_hash_word(gmt_hash_word(part.group, part.place.key), side),
		    side, &part);
	}
	GMT_EACH(pool, snapshot->pools) {
		struct gmt_change part = { .category = GMT_CATEGORY_POOL_RESERVE,
					   .snapshot = snapshot,
					   .pool = pool };
		part.largest_bytes = gmt_pool_reserve(pool);
		part.place = gmt_blame(snapshot, pool->stack);
		part.group = gmt_hash_text(pool->kind, pool->name);
		if (part.largest_bytes && !diff->at_peak)
			add(arena, diff, gmt_hash_word(part.group, side), side, &part);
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

static uint64_t position_of(const struct gmt_change *change)
{
	const struct gmt_location *location = change->place.location;
	if (!location)
		return 0;
	return location->file ? location->line : location->offset;
}

static int by_group_side_and_position(const void *a, const void *b)
{
	const struct gmt_change *first = a;
	const struct gmt_change *second = b;
	int order = gmt_order(first->group, second->group);
	if (!order)
		order = gmt_order(!first->bytes[GMT_DIFF_BEFORE], !second->bytes[GMT_DIFF_BEFORE]);
	return order ? order : gmt_order(position_of(first), position_of(second));
}

enum likeness { SAME_SIZE_AND_LINE, SAME_SIZE, NEXT_IN_ORDER };

static bool are_counterparts(const struct gmt_change *before, const struct gmt_change *after,
			     enum likeness likeness)
{
	if (!before->bytes[GMT_DIFF_BEFORE] || after->bytes[GMT_DIFF_BEFORE])
		return false;
	return likeness == NEXT_IN_ORDER ||
	       (before->bytes[GMT_DIFF_BEFORE] == after->bytes[GMT_DIFF_AFTER] &&
		(likeness == SAME_SIZE || position_of(before) == position_of(after)));
}

/* Moves each earlier line's figures to its counterpart. With as many lines on each side, order
 * alone decides. Otherwise those that kept their size go first, which leaves the added or removed.
 */
static void match_group(struct gmt_change *start, struct gmt_change *end)
{
	struct gmt_change *middle = start;
	while (middle < end && middle->bytes[GMT_DIFF_BEFORE])
		middle++;
	enum likeness likeness =
		middle - start == end - middle ? NEXT_IN_ORDER : SAME_SIZE_AND_LINE;
	for (; likeness <= NEXT_IN_ORDER; likeness++) {
		for (struct gmt_change *before = start; before < middle; before++) {
			struct gmt_change *after = middle;
			while (after < end && !are_counterparts(before, after, likeness))
				after++;
			if (after == end)
				continue;
			after->bytes[GMT_DIFF_BEFORE] = before->bytes[GMT_DIFF_BEFORE];
			after->count[GMT_DIFF_BEFORE] = before->count[GMT_DIFF_BEFORE];
			before->bytes[GMT_DIFF_BEFORE] = 0;
		}
	}
}

void gmt_diff_finish(struct gmt_diff *diff)
{
	struct gmt_change *changes = diff->changes.items;
	size_t count = diff->changes.count;
	if (!count)
		return;
	gmt_sort(changes, count, sizeof(*changes), by_group_side_and_position);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && changes[end].group == changes[start].group)
			end++;
		match_group(changes + start, changes + end);
	}
	gmt_sort(changes, count, sizeof(*changes), largest_first);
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
