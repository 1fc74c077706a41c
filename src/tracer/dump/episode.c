#include "tracer/dump/episode.h"

#include "tracer/ledger/recent.h"

enum { MAX_LIVES = 1500, MAX_PARTS = 256, RANKS = 256 };
/* A trough reaches this share of the way up to the climax. */
enum { TROUGH_SHARE = 64 };

static uint64_t live_before(const struct gmt_change *change)
{
	return change->is_free ? change->live_bytes + change->bytes
			       : change->live_bytes - change->bytes;
}

static bool is_forward(const struct gmt_change *change)
{
	const struct gmt_tag *tag = change->site->tag;
	return !change->is_free && !change->in_backward && !tag->builds_module &&
	       (tag->module_class || tag->records_graph);
}

/* What lies between the backward pass before and our forward pass is the end of the step before,
 * unless most of the rise is there. */
static bool rises_later(const struct gmt_changes *changes, uint64_t first, uint64_t forward)
{
	return 2 * live_before(gmt_change_at(changes, forward)) <=
	       live_before(gmt_change_at(changes, first)) +
		       gmt_change_at(changes, changes->climax - 1)->live_bytes;
}

/* A step of training has one forward pass and then one backward pass. */
static void cut_to_passes(struct gmt_changes *changes)
{
	bool has_forward = false, has_backward = false;
	uint64_t at = changes->climax, forward = 0;
	for (; at > changes->first; at--) {
		const struct gmt_change *change = gmt_change_at(changes, at - 1);
		if (has_forward && change->in_backward)
			break;
		forward = is_forward(change) ? at - 1 : forward;
		has_forward |= is_forward(change);
		has_backward |= change->in_backward;
	}
	changes->first = at > changes->first && rises_later(changes, at, forward) ? forward : at;
	for (at = changes->climax; at < changes->end; at++) {
		const struct gmt_change *change = gmt_change_at(changes, at);
		if (has_backward && is_forward(change))
			break;
		has_backward |= change->in_backward;
	}
	changes->end = at;
}

/* How far the nearest trough is from the climax, before it or after. */
static uint64_t find_trough(const struct gmt_changes *changes, bool is_after)
{
	uint64_t count =
		is_after ? changes->end - changes->climax : changes->climax - changes->first;
	uint64_t lowest = UINT64_MAX, highest = 0;
	for (int pass = 0; pass < 2; pass++) {
		for (uint64_t i = 0; i < count; i++) {
			uint64_t bytes =
				is_after ? gmt_change_at(changes, changes->climax + i)->live_bytes
					 : live_before(
						   gmt_change_at(changes, changes->climax - i - 1));
			if (pass && bytes - lowest <= (highest - lowest) / TROUGH_SHARE)
				return i + 1;
			lowest = gmt_min(lowest, bytes);
			highest = gmt_max(highest, bytes);
		}
	}
	return count;
}

struct cutting {
	struct gmt_changes changes;
	struct gmt_episode *episode;
	/* For each change: the other of the same block, or 0; and the rank of its life, or 0. */
	uint32_t *others;
	uint8_t *ranks;
};

static const struct gmt_change *change_at(const struct cutting *cutting, uint32_t number)
{
	return gmt_change_at(&cutting->changes, cutting->changes.first + number - 1);
}

static void pair_up(struct cutting *cutting)
{
	for (uint32_t i = 1; i <= cutting->episode->changes; i++) {
		const struct gmt_change *change = change_at(cutting, i);
		if (!change->age || change->age >= i)
			continue;
		/* An age wraps in a long run. */
		const struct gmt_change *birth = change_at(cutting, i - change->age);
		if (!birth->is_free && birth->site == change->site &&
		    birth->bytes == change->bytes) {
			cutting->others[i] = i - change->age;
			cutting->others[i - change->age] = i;
		}
	}
}

static struct gmt_life life_of(const struct cutting *cutting, uint32_t number)
{
	const struct gmt_change *change = change_at(cutting, number);
	uint32_t other = cutting->others[number];
	return (struct gmt_life){ .bytes = change->bytes,
				  .born = change->is_free ? other : number,
				  .freed = change->is_free ? number : other };
}

/* What was there at the climax comes first, and then what covers most of the picture. */
static uint8_t rank_of(const struct gmt_episode *episode, struct gmt_life life)
{
	uint32_t end = life.freed ? life.freed : episode->changes + 1;
	bool is_at_climax = life.born <= episode->climax && episode->climax < end;
	uint64_t area = life.bytes * (end - life.born + episode->changes / MAX_PARTS);
	return (uint8_t)(is_at_climax * 64 + 64 - __builtin_clzll(area | 1));
}

/* Gives a rank only to the lives that fit, at both of their changes. */
static void choose_lives(struct cutting *cutting)
{
	size_t counts[RANKS] = { 0 };
	for (uint32_t i = 1; i <= cutting->episode->changes; i++) {
		if (cutting->others[i] && cutting->others[i] < i)
			continue;
		cutting->ranks[i] = rank_of(cutting->episode, life_of(cutting, i));
		counts[cutting->ranks[i]]++;
	}
	size_t room = MAX_LIVES, least = RANKS - 1;
	for (; least && counts[least] <= room; least--)
		room -= counts[least];
	/* The last rank is thinned out evenly. */
	size_t credit = 0;
	for (uint32_t i = 1; i <= cutting->episode->changes; i++) {
		uint8_t *rank = &cutting->ranks[i];
		if (cutting->others[i] && cutting->others[i] < i)
			*rank = cutting->ranks[cutting->others[i]];
		else if (*rank == least && (credit += room) >= counts[least])
			credit -= counts[least];
		else if (*rank <= least)
			*rank = 0;
	}
}

static void list_lives(struct gmt_dump *dump, const struct cutting *cutting)
{
	struct gmt_episode *episode = cutting->episode;
	int64_t listed_bytes = 0;
	for (uint32_t i = 1; i <= episode->changes; i++) {
		struct gmt_life life = life_of(cutting, i);
		if (!cutting->ranks[i] || (life.born && life.born != i))
			continue;
		struct gmt_life *added = &episode->lives.items[episode->lives.count++];
		*added = life;
		gmt_dump_refer(dump, change_at(cutting, i)->site, &added->site);
		listed_bytes += life.born ? 0 : (int64_t)life.bytes;
	}
	episode->steady_bytes = UINT64_MAX;
	for (uint32_t i = 1; i <= episode->changes; i++) {
		const struct gmt_change *change = change_at(cutting, i);
		if (cutting->ranks[i])
			listed_bytes += (change->is_free ? -1 : 1) * (int64_t)change->bytes;
		episode->steady_bytes =
			gmt_min(episode->steady_bytes,
				gmt_excess(change->live_bytes, (uint64_t)listed_bytes));
	}
}

static void describe_course(const struct cutting *cutting)
{
	struct gmt_episode *episode = cutting->episode;
	episode->live_highs.count = gmt_min(episode->changes, MAX_PARTS);
	for (uint32_t i = 1; i <= episode->changes; i++) {
		const struct gmt_change *change = change_at(cutting, i);
		uint64_t *high =
			&episode->live_highs
				 .items[(i - 1) * episode->live_highs.count / episode->changes];
		*high = gmt_max(*high, change->live_bytes);
		if (change->in_backward && !episode->backward_first)
			episode->backward_first = i;
		if (change->in_backward &&
		    (!episode->backward_last || episode->backward_last == i - 1))
			episode->backward_last = i;
	}
}

void gmt_episode_export(struct gmt_dump *dump, struct gmt_gpu *gpu)
{
	struct gmt_changes changes = gmt_recent_read(gpu);
	if (changes.first == changes.end)
		return;
	cut_to_passes(&changes);
	changes.first = changes.climax - find_trough(&changes, false);
	changes.end = changes.climax + find_trough(&changes, true);
	size_t count = changes.end - changes.first;
	struct cutting cutting = {
		.changes = changes,
		.episode = count ? GMT_APPEND(dump->arena, dump->snapshot.episodes) : NULL,
		.others = gmt_arena_alloc(dump->arena, count + 1, sizeof(uint32_t)),
		.ranks = gmt_arena_alloc(dump->arena, count + 1, sizeof(uint8_t)),
	};
	struct gmt_episode *episode = cutting.episode;
	if (!episode || !cutting.others || !cutting.ranks)
		return;
	*episode = (struct gmt_episode){ .device = gpu->export_index,
					 .changes = (uint32_t)count,
					 .climax = (uint32_t)(changes.climax - changes.first),
					 .failure_event = changes.failure_event };
	if (!GMT_RESERVE(dump->arena, episode->lives, gmt_min(count, MAX_LIVES)) ||
	    !GMT_RESERVE(dump->arena, episode->live_highs, MAX_PARTS))
		return;
	pair_up(&cutting);
	choose_lives(&cutting);
	list_lives(dump, &cutting);
	describe_course(&cutting);
}
