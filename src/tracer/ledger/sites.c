#include "tracer/ledger/sites.h"

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/backward.h"

/* One pass through a model makes a few tensors for each parameter. An operation that makes many
 * more than that must have a loop inside. */
enum { TENSORS_PER_PARAMETER = 8, TENSORS_PER_OPERATION = 64 };

/* How many sites a reader takes between its offers of the lock. */
enum { READING_SLICE = 128 };

static struct ledger {
	struct gmt_site_record *first;
	struct gmt_site_record *last;
	size_t count;
	uint64_t frees;
	uint64_t changes;

	const struct gmt_node *operation;
	uint64_t operation_serial;
	uint64_t operation_allocations;
	uint64_t built_count; /* live allocations that operations which build have made */

	bool has_begun;
	uint64_t first_event_ms;
	uint64_t last_event_ms;
	struct gmt_history times;
} ledger;

static struct freeze {
	struct gmt_arena *arena; /* NULL if there is no freeze */
	const struct gmt_site_record *last;
	uint64_t backward_passes;
	uint32_t serial;
	uint32_t steps;
} freeze;

static uint32_t serial;
static const struct gmt_moment *replayed;
void (*gmt_sites_observer)(const struct gmt_site_key *key, int64_t bytes);

void gmt_sites_replay(const struct gmt_moment *moment)
{
	replayed = moment;
}

uint64_t gmt_sites_now_ms(void)
{
	return replayed ? replayed->ms : gmt_clock_ms();
}

uint64_t gmt_sites_read_times(uint64_t now, struct gmt_history *times)
{
	*times = ledger.times;
	gmt_history_hold(times, ledger.last_event_ms - ledger.first_event_ms, now);
	return ledger.last_event_ms - ledger.first_event_ms;
}

static bool same_key(const struct gmt_site_key *a, const struct gmt_site_key *b)
{
	return a->gpu == b->gpu && a->kind == b->kind && a->pool == b->pool && a->backs == b->backs;
}

GMT_NOINLINE struct gmt_site_record *gmt_site_get(struct gmt_site_key key)
{
	if (key.callsite->ledger_serial != serial) {
		key.callsite->ledger_serial = serial;
		key.callsite->sites = NULL;
		key.callsite->latest_site = NULL;
	}
	struct gmt_site_record *site = key.callsite->sites;
	while (site && !same_key(&site->key, &key))
		site = site->next_of_callsite;
	if (site)
		return site;
	if (!key.gpu) {
		gmt_heap_drop();
		return NULL;
	}

	site = gmt_heap_alloc(sizeof(*site));
	if (!site)
		return NULL;
	site->key = key;
	site->facts.kind = key.kind;
	site->tag = key.callsite->tag ? key.callsite->tag : &gmt_empty_tag;
	site->next_of_callsite = key.callsite->sites;
	key.callsite->sites = site;
	*(ledger.last ? &ledger.last->next : &ledger.first) = site;
	ledger.last = site;
	ledger.count++;
	site->frozen = site;
	site->frozen_serial = freeze.serial;
	key.gpu->used = true;
	return site;
}

size_t gmt_sites_freeze(struct gmt_arena *arena)
{
	freeze = (struct freeze){ arena, ledger.last, gmt_backward.ended, freeze.serial + 1, 0 };
	struct gmt_gpu *gpu;
	for (size_t i = 0; (gpu = gmt_gpu_at(i)); i++) {
		struct gmt_gpu *copy = gpu->used ? gmt_arena_alloc(arena, 1, sizeof(*copy)) : NULL;
		if (copy)
			*copy = *gpu;
		gpu->frozen = copy;
	}
	return ledger.count;
}

void gmt_sites_thaw(void)
{
	freeze.arena = NULL;
}

void gmt_sites_give_way(void)
{
	if (++freeze.steps % READING_SLICE == 0)
		gmt_lock_give_way();
}

struct gmt_site_record *gmt_sites_next_frozen(const struct gmt_site_record *site)
{
	gmt_sites_give_way();
	if (site == freeze.last)
		return NULL;
	return site ? site->next : ledger.first;
}

const struct gmt_site_record *gmt_site_frozen(const struct gmt_site_record *site)
{
	return freeze.arena && site->frozen_serial == freeze.serial ? site->frozen : site;
}

/* Without room for the copy the arena has failed, and with it the reading. */
GMT_NOINLINE static void keep_frozen(struct gmt_site_record *site)
{
	if (site->frozen_serial == freeze.serial)
		return;
	struct gmt_site_record *copy = gmt_arena_alloc(freeze.arena, 1, sizeof(*copy));
	site->frozen = copy ? memcpy(copy, site, sizeof(*copy)) : site;
	site->frozen_serial = freeze.serial;
}

static inline void before_change(struct gmt_site_record *site)
{
	if (freeze.arena)
		keep_frozen(site);
}

void gmt_site_label(struct gmt_site_record *site, const char *label, bool own)
{
	if (!site || (site->tag->label == label && site->tag->own == own))
		return;
	struct gmt_tag tag = *site->tag;
	tag.label = label;
	tag.own = own;
	site->tag = gmt_tag_intern(&tag);
}

struct gmt_site_record *gmt_site_of_tensors(struct gmt_callsite *callsite, struct gmt_gpu *gpu,
					    enum gmt_pool_kind kind, const char *pool)
{
	struct gmt_site_record *newest = callsite->ledger_serial == serial ? callsite->sites : NULL;
	const struct gmt_site_key *key = newest ? &newest->key : NULL;
	if (key && key->gpu == gpu && key->kind == GMT_KIND_TENSOR && key->pool &&
	    key->pool->name == pool && key->pool->kind == kind)
		return newest;
	return gmt_site_get((struct gmt_site_key){ .callsite = callsite,
						   .gpu = gpu,
						   .pool = gmt_gpu_pool(gpu, kind, pool, NULL),
						   .kind = GMT_KIND_TENSOR });
}

void gmt_site_prefetch(const struct gmt_callsite *callsite)
{
	const struct gmt_site_record *site = callsite->sites;
	if (!site)
		return;
#pragma GCC unroll 8
	for (size_t at = offsetof(struct gmt_site_record, facts.bytes);
	     at < offsetof(struct gmt_site_record, history.floors); at += GMT_LINE_BYTES)
		__builtin_prefetch((const char *)site + at);
	__builtin_prefetch(&site->history.latest_floor);
	__builtin_prefetch(&site->high_shares);
}

/* A site that has not changed since the latest peak still holds what it held then. So the peak
 * needs recording only at a site's first change after it, not by a walk over all sites. */
static void note_peak(const struct gmt_site_record *site, const struct gmt_gpu *gpu,
		      uint64_t backward_passes, struct gmt_site *facts)
{
	if (site->peak_serial != gpu->peak_serial) {
		facts->peak_bytes = facts->bytes;
		facts->peak_count = facts->count;
		facts->peak_passing_bytes = 0;
	}
	if (site->backward_seen != backward_passes)
		gmt_backward_catch_up(facts);
}

/* Where the kernel driver is not seen, a pool holds at least what has been carved from it. */
static uint64_t uncovered(const struct gmt_pool_record *pool)
{
	return pool ? gmt_excess(pool->used_bytes, pool->reserved_bytes) : 0;
}

GMT_INLINE void update_pools(const struct gmt_site_key *key, uint64_t bytes)
{
	if (key->pool && !key->backs) {
		uint64_t before = uncovered(key->pool);
		key->pool->used_bytes += bytes;
		key->pool->seen_inside = true;
		key->gpu->counted_bytes += uncovered(key->pool) - before;
		return;
	}
	key->gpu->counted_bytes -= uncovered(key->pool) + uncovered(key->backs);
	if (key->pool) {
		key->pool->used_bytes += bytes;
		key->pool->seen_inside = true;
	} else {
		key->gpu->counted_bytes += bytes;
	}
	if (key->backs) {
		key->backs->reserved_bytes += bytes;
		key->backs->ceiling_bytes = 0;
	}
	key->gpu->counted_bytes += uncovered(key->pool) + uncovered(key->backs);
}

GMT_INLINE void update_gpu(const struct gmt_site_key *key, enum gmt_category category,
			   uint64_t bytes, uint64_t now)
{
	struct gmt_gpu *gpu = key->gpu;
	update_pools(key, bytes);
	if (gmt_sites_observer && category == GMT_CATEGORY_LIVE)
		gmt_sites_observer(key, (int64_t)bytes);
	gpu->live_bytes += category == GMT_CATEGORY_LIVE ? bytes : 0;
	gpu->context_bytes += category == GMT_CATEGORY_CONTEXT ? bytes : 0;

	struct gmt_levels levels = { gmt_gpu_total(gpu), gpu->live_bytes, gpu->context_bytes };
	if (!gmt_highs_record(&gpu->highs, &levels, now))
		return;
	gpu->facts.peak_total_bytes = gmt_max(gpu->facts.peak_total_bytes, levels.total_bytes);
	gpu->facts.peak_context_bytes = gmt_max(gpu->facts.peak_context_bytes, gpu->context_bytes);
	if (gpu->live_bytes > gpu->facts.peak_live_bytes) {
		gpu->facts.peak_live_bytes = gpu->live_bytes;
		gpu->facts.total_at_peak_bytes = levels.total_bytes;
		gpu->peak_callsite = key->callsite;
		gpu->peak_pass = gmt_backward_pass();
		gpu->peak_serial++;
	}
}

void gmt_site_adjust(struct gmt_site_record *site, int64_t bytes, int count)
{
	before_change(site);
	note_peak(site, site->key.gpu, gmt_backward.ended, &site->facts);
	site->peak_serial = site->key.gpu->peak_serial;
	site->backward_seen = gmt_backward.ended;
	uint64_t now = gmt_clock_events();
	gmt_history_hold(&site->history, site->facts.bytes, now);
	site->facts.bytes += (uint64_t)bytes;
	site->facts.count += (uint64_t)count;
	if (site->key.callsite->operation_builds)
		ledger.built_count += (uint64_t)count;
	ledger.changes++;
	enum gmt_category category = gmt_kind_category(site->key.kind);
	/* Apart, so that the compiler makes a short path for what is by far the most frequent. */
	if (category == GMT_CATEGORY_LIVE) {
		update_gpu(&site->key, GMT_CATEGORY_LIVE, (uint64_t)bytes, now);
		gmt_high_shares_hold(&site->high_shares, &site->key.gpu->highs,
				     site->facts.bytes - (uint64_t)bytes);
	} else if (category != GMT_CATEGORY_UNCHARGED) {
		update_gpu(&site->key, category, (uint64_t)bytes, now);
	}
}

static void note_time(const struct gmt_moment *moment)
{
	if (!ledger.has_begun)
		ledger.first_event_ms = ledger.last_event_ms = moment->ms;
	ledger.has_begun = true;
	gmt_history_hold(&ledger.times, ledger.last_event_ms - ledger.first_event_ms,
			 gmt_clock_events() - 1);
	ledger.last_event_ms = gmt_max(ledger.last_event_ms, moment->ms);
}

static void follow_operation(const struct gmt_callsite *callsite)
{
	if (callsite->operation != ledger.operation ||
	    ledger.operation_allocations >
		    TENSORS_PER_OPERATION + TENSORS_PER_PARAMETER * ledger.built_count) {
		ledger.operation = callsite->operation;
		ledger.operation_serial++;
		ledger.operation_allocations = 0;
	}
	ledger.operation_allocations++;
}

/* Allocations with nothing done between them are one burst, and so are those of one operation.
 * Waiting for the GPU is work between streams or handles, but not between tensors: copying
 * data to the GPU waits too. */
static void count_burst(struct gmt_site_record *site)
{
	const struct gmt_callsite *callsite = site->key.callsite;
	bool is_live = gmt_kind_category(site->key.kind) == GMT_CATEGORY_LIVE;
	uint32_t work = (uint32_t)(ledger.frees + gmt_counters.launches +
				   (is_live ? 0 : gmt_counters.waits));
	follow_operation(callsite);
	if (!site->facts.allocations ||
	    (work != site->work_seen &&
	     (!callsite->operation || ledger.operation_serial != site->operation_seen))) {
		site->facts.bursts++;
		site->operation_seen = ledger.operation_serial;
	}
	site->work_seen = work;
}

/* Threads may run the same stack, each on its own GPU and at its own pace. */
static const struct gmt_site_record *latest_of(const struct gmt_callsite *callsite,
					       const struct gmt_gpu *gpu)
{
	const struct gmt_site_record *latest = callsite->latest_site;
	if (!latest || latest->key.gpu == gpu)
		return latest;
	const struct gmt_site_record *here = callsite->sites;
	while (here && (here->key.gpu != gpu || here->key.kind != latest->key.kind))
		here = here->next_of_callsite;
	return here ? here : latest;
}

static void note_event(struct gmt_site_record *site, const struct gmt_moment *moment, bool repeats)
{
	if (!repeats) {
		gmt_counters.events++;
		note_time(moment);
	}
	count_burst(site);
	if (!repeats || !site->predecessor)
		site->predecessor =
			moment->previous ? latest_of(moment->previous, site->key.gpu) : NULL;
	site->key.callsite->latest_site = site;
}

GMT_NOINLINE static void note_present_event(struct gmt_site_record *site)
{
	if (!gmt_thread.repeats_event) {
		gmt_ticker_step(&gmt_locked_ticker);
		gmt_thread.allocations++;
	}
	struct gmt_moment moment = { .ms = gmt_clock_ms(), .previous = gmt_thread.last_callsite };
	gmt_thread.last_callsite = site->key.callsite;
	note_event(site, &moment, gmt_thread.repeats_event);
}

void gmt_site_allocate(struct gmt_site_record *site, uint64_t bytes)
{
	before_change(site);
	if (replayed) {
		note_event(site, replayed, false);
	} else if (site->key.kind != GMT_KIND_SEGMENT) {
		/* A segment follows from an allocation, and depends on the allocator's mood. */
		note_present_event(site);
	}
	if (!site->facts.allocations++)
		site->lives.first_event = gmt_clock_events();
	site->facts.allocated_bytes += bytes;
	site->facts.last_event = gmt_clock_events();
	gmt_site_adjust(site, (int64_t)bytes, 1);
}

static void count_collected(struct gmt_site_record *site, uint64_t bytes, uint64_t collection)
{
	if (site->collection_seen != collection) {
		site->collection_seen = collection;
		site->collection_bytes = 0;
		site->facts.collections++;
	}
	site->collection_bytes += bytes;
	site->facts.collected_bytes += bytes;
	site->facts.max_collected_bytes =
		gmt_max(site->facts.max_collected_bytes, site->collection_bytes);
}

void gmt_site_free(struct gmt_site_record *site, uint64_t bytes)
{
	before_change(site);
	ledger.frees += site->key.kind != GMT_KIND_SEGMENT;
	uint64_t collection = replayed ? replayed->collection : gmt_thread.collection;
	if (collection)
		count_collected(site, bytes, collection);
	gmt_site_adjust(site, -(int64_t)bytes, -1);
	gmt_backward_freed(&site->facts, bytes, site->key.gpu->peak_pass);
}

void gmt_site_read(const struct gmt_site_record *site, uint64_t now, struct gmt_site *facts,
		   struct gmt_history *history)
{
	site = gmt_site_frozen(site);
	*facts = site->facts;
	facts->tag = *site->tag;
	if (freeze.arena)
		note_peak(site, site->key.gpu->frozen, freeze.backward_passes, facts);
	else
		note_peak(site, site->key.gpu, gmt_backward.ended, facts);
	if (site->predecessor)
		facts->loop_last_event = gmt_site_frozen(site->predecessor)->facts.last_event;
	*history = site->history;
	gmt_history_hold(history, facts->bytes, now);
}

struct gmt_site_record *gmt_sites_first(void)
{
	return ledger.first;
}

uint64_t gmt_sites_changes(void)
{
	return ledger.changes;
}

GMT_AFTER_FORK(reset)
{
	memset(&ledger, 0, sizeof(ledger));
	gmt_thread.last_callsite = NULL;
	gmt_sites_observer = NULL;
	freeze.arena = NULL;
	serial++;
}
