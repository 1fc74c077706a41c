#include "tracer/api/python.h"

#include <stdio.h>

#include "base/units.h"
#include "tracer/api/first_use.h"
#include "tracer/api/live_blocks.h"
#include "tracer/core/fork.h"
#include "tracer/dump/command.h"
#include "tracer/ledger/journal.h"

static struct peak {
	int64_t level_bytes;
	int64_t highest_bytes;
	struct gmt_listed_block reached_by;
} peak;

/* Threads that fail at the same moment may get each other's text, or a mix. */
static struct gmt_error error;

uint32_t gpumemtrace_period_v1(void)
{
	gmt_ledger_lock();
	uint32_t period = gmt_blocks_next_period();
	gmt_unlock();
	return period;
}

uint64_t gpumemtrace_events_v1(void)
{
	gmt_ledger_lock();
	uint64_t events = gmt_clock_events();
	gmt_unlock();
	return events;
}

static bool counts(const struct gmt_site_key *key)
{
	return gmt_kind_category(key->kind) == GMT_CATEGORY_LIVE &&
	       !gmt_first_use_includes(key->callsite);
}

struct listing {
	uint32_t since;
	struct gmt_api_block *blocks;
	size_t room;
	size_t count;
};

static void list_block(const struct gmt_live_block *live, void *data)
{
	struct listing *listing = data;
	if (live->block.period < listing->since || !counts(&live->block.site->key))
		return;
	if (listing->count < listing->room)
		listing->blocks[listing->count] =
			(struct gmt_api_block){ live->key, live->block.bytes, live->block.period };
	listing->count++;
}

size_t gpumemtrace_blocks_v1(uint32_t since, struct gmt_api_block *blocks, size_t room)
{
	struct listing listing = { .since = since, .blocks = blocks, .room = room };
	gmt_ledger_lock();
	gmt_blocks_visit(list_block, &listing);
	gmt_unlock();
	return listing.count;
}

static bool find_block(const struct gmt_api_block *wanted, struct gmt_listed_block *found)
{
	for (enum gmt_space space = 0; space < GMT_SPACE_COUNT; space++) {
		const struct gmt_block *block = gmt_blocks_find(space, wanted->key);
		if (block && block->period == wanted->period && counts(&block->site->key)) {
			*found = (struct gmt_listed_block){ block->site->key, block->address,
							    block->bytes };
			return true;
		}
	}
	return false;
}

const char *gpumemtrace_explain_v1(const struct gmt_api_block *blocks, size_t count,
				   gmt_api_visitor *visit)
{
	struct gmt_arena arena = { 0 };
	struct gmt_listed_block *listed = gmt_arena_alloc(&arena, count + 1, sizeof(*listed));
	size_t found = 0;
	for (size_t i = 0; listed && i < count; i++) {
		gmt_ledger_lock();
		found += find_block(&blocks[i], &listed[found]);
		gmt_unlock();
	}
	bool explained = gmt_live_blocks_explain(&arena, listed, found, visit, &error);
	gmt_arena_finish(&arena);
	return explained ? NULL : error.text;
}

static void follow(const struct gmt_site_key *key, int64_t bytes)
{
	if (!counts(key))
		return;
	peak.level_bytes += bytes;
	if (peak.level_bytes > peak.highest_bytes) {
		peak.highest_bytes = peak.level_bytes;
		peak.reached_by = (struct gmt_listed_block){ *key, 0, (uint64_t)bytes };
	}
}

void gpumemtrace_peak_follow_v1(bool on)
{
	gmt_ledger_lock();
	gmt_sites_observer = on ? follow : NULL;
	gmt_unlock();
}

uint64_t gpumemtrace_peak_take_v1(uint64_t limit, gmt_api_visitor *visit)
{
	gmt_ledger_lock();
	struct peak taken = peak;
	peak = (struct peak){ 0 };
	gmt_unlock();
	if ((uint64_t)taken.highest_bytes > limit) {
		struct gmt_arena arena = { 0 };
		gmt_live_blocks_describe(&arena, &taken.reached_by, visit);
		gmt_arena_finish(&arena);
	}
	return (uint64_t)taken.highest_bytes;
}

const char *gpumemtrace_size_v1(const char *text, uint64_t *bytes)
{
	return gmt_size_parse(text, bytes, &error) ? NULL : error.text;
}

void gpumemtrace_size_text_v1(uint64_t bytes, char *text, size_t room)
{
	snprintf(text, room, "%s", gmt_size(bytes).text);
}

const char *gpumemtrace_command_v1(void)
{
	return gmt_command_find();
}

GMT_AFTER_FORK(reset)
{
	peak = (struct peak){ 0 };
}
