#include "analysis/common/diff.h"

#include <stdlib.h>

static struct gmt_roles sum_of(struct gmt_roles a, struct gmt_roles b)
{
	for (size_t role = 0; role < GMT_ROLE_COUNT; role++)
		a.bytes[role] += b.bytes[role];
	return a;
}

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
	bool is_same_turn = sums.turn == diff->turn;
	change->turn = diff->turn;
	change->turn_bytes = (is_same_turn ? sums.turn_bytes : 0) + part->largest_bytes;
	change->turn_count = (is_same_turn ? sums.turn_count : 0) + part->count[side];
	change->turn_roles =
		is_same_turn ? sum_of(sums.turn_roles, part->roles[side]) : part->roles[side];
	bool is_most = change->turn_bytes > sums.bytes[side];
	change->bytes[side] = is_most ? change->turn_bytes : sums.bytes[side];
	change->count[side] = is_most ? change->turn_count : sums.count[side];
	change->roles[side] = is_most ? change->turn_roles : sums.roles[side];
}

static void add_process(struct gmt_arena *arena, struct gmt_diff *diff,
			const struct gmt_snapshot *snapshot, enum gmt_diff_side side)
{
	diff->processes[side]++;
	GMT_EACH(device, snapshot->devices) {
		if (device->peak_live_bytes > diff->peak_live_bytes[side])
			diff->peak_roles[side] = gmt_roles_of_device(
				snapshot, (uint32_t)(device - snapshot->devices.items), true);
		diff->peak_total_bytes[side] =
			gmt_max(diff->peak_total_bytes[side], device->peak_total_bytes);
		diff->peak_live_bytes[side] =
			gmt_max(diff->peak_live_bytes[side], device->peak_live_bytes);
	}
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
		part.roles[side] =
			diff->at_peak ? gmt_roles_at_peak(site) : gmt_roles_now(snapshot, site);
		if (diff->parts_workspaces && site->role == GMT_ROLE_WORKSPACE)
			part.group =
				gmt_hash_text(part.group, site->workspace ? site->workspace->name
									  : site->tag.label);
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

void gmt_diff_add(struct gmt_arena *arena, struct gmt_diff *diff,
		  const struct gmt_snapshot *snapshot, enum gmt_diff_side side)
{
	struct gmt_breakdown sum = gmt_breakdown_all(snapshot);
	diff->sums[side].total_bytes += sum.total_bytes;
	diff->sums[side].live_bytes += sum.live_bytes;
	diff->sums[side].reserve_bytes += sum.reserve_bytes;
	diff->sums[side].context_bytes += sum.context_bytes;
	diff->roles[side] =
		sum_of(diff->roles[side], gmt_roles_of_device(snapshot, GMT_NONE, false));
	add_process(arena, diff, snapshot, side);
}

void gmt_diff_add_apart(struct gmt_arena *arena, struct gmt_diff *diff,
			const struct gmt_snapshot *snapshot, enum gmt_diff_side side)
{
	diff->turn++;
	add_process(arena, diff, snapshot, side);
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

static int by_group_and_side(const void *a, const void *b)
{
	const struct gmt_change *first = a;
	const struct gmt_change *second = b;
	int order = gmt_order(first->group, second->group);
	return order ? order
		     : gmt_order(!first->bytes[GMT_DIFF_BEFORE], !second->bytes[GMT_DIFF_BEFORE]);
}

typedef int ordering(const void *a, const void *b);

/* On the side that it came from. */
static uint64_t own_bytes(const struct gmt_change *change)
{
	return change->bytes[change->bytes[GMT_DIFF_AFTER] ? GMT_DIFF_AFTER : GMT_DIFF_BEFORE];
}

static int by_nothing(const void *a, const void *b)
{
	(void)a;
	(void)b;
	return 0;
}

static int by_position(const void *a, const void *b)
{
	return gmt_order(position_of(a), position_of(b));
}

static int by_size(const void *a, const void *b)
{
	return gmt_order(own_bytes(a), own_bytes(b));
}

static int by_size_and_position(const void *a, const void *b)
{
	int order = by_size(a, b);
	return order ? order : by_position(a, b);
}

/* Moves each earlier line's figures to the next later line that is like it and has none yet. */
static void pair_off(struct gmt_change *before, struct gmt_change *middle, struct gmt_change *end,
		     ordering *order, ordering *likeness)
{
	gmt_sort(before, (size_t)(middle - before), sizeof(*before), order);
	gmt_sort(middle, (size_t)(end - middle), sizeof(*before), order);
	for (struct gmt_change *after = middle; before < middle; before++) {
		if (!before->bytes[GMT_DIFF_BEFORE])
			continue;
		while (after < end &&
		       (after->bytes[GMT_DIFF_BEFORE] || likeness(after, before) < 0))
			after++;
		if (after == end || likeness(after, before))
			continue;
		after->bytes[GMT_DIFF_BEFORE] = before->bytes[GMT_DIFF_BEFORE];
		after->count[GMT_DIFF_BEFORE] = before->count[GMT_DIFF_BEFORE];
		after->roles[GMT_DIFF_BEFORE] = before->roles[GMT_DIFF_BEFORE];
		before->bytes[GMT_DIFF_BEFORE] = 0;
	}
}

/* With as many lines on each side, order alone decides. Otherwise those that kept their size go
 * first, which leaves the added or removed. */
static void match_group(struct gmt_change *start, struct gmt_change *end)
{
	struct gmt_change *middle = start;
	while (middle < end && middle->bytes[GMT_DIFF_BEFORE])
		middle++;
	if (middle - start != end - middle) {
		pair_off(start, middle, end, by_size_and_position, by_size_and_position);
		pair_off(start, middle, end, by_size_and_position, by_size);
	}
	pair_off(start, middle, end, by_position, by_nothing);
}

void gmt_diff_finish(struct gmt_diff *diff)
{
	struct gmt_change *changes = diff->changes.items;
	size_t count = diff->changes.count;
	if (!count)
		return;
	gmt_sort(changes, count, sizeof(*changes), by_group_and_side);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && changes[end].group == changes[start].group)
			end++;
		match_group(changes + start, changes + end);
	}
	gmt_sort(changes, count, sizeof(*changes), largest_first);
	while (diff->changes.count && !size_of(&diff->changes.items[diff->changes.count - 1]))
		diff->changes.count--;
}

enum gmt_role gmt_change_role(const struct gmt_change *change)
{
	bool rose = gmt_change_bytes(change) > 0;
	struct gmt_roles moves;
	for (size_t role = 0; role < GMT_ROLE_COUNT; role++)
		moves.bytes[role] = gmt_excess(change->roles[rose].bytes[role],
					       change->roles[!rose].bytes[role]);
	return gmt_roles_largest(&moves);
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
