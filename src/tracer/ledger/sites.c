#include "tracer/ledger/sites.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "tracer/core/heap.h"
#include "tracer/core/thread.h"

/* One pass through a model makes a few tensors for each parameter. A piece of work that makes many
 * more than that must have a loop inside. */
enum { TENSORS_PER_PARAMETER = 8, TENSORS_PER_PIECE = 64 };

static struct books {
	struct gmt_account *first;
	struct gmt_account *last;
	uint64_t frees;
	uint64_t changes;

	const struct gmt_node *piece;
	uint64_t piece_serial;
	uint64_t piece_allocations;
	uint64_t built_count; /* live allocations that pieces which build have made */

	bool has_begun;
	uint64_t first_event_ms;
	uint64_t last_event_ms;
	struct gmt_history times;
} books;

static uint32_t serial;
static struct gmt_moment *replayed;
void (*gmt_accounts_observer)(const struct gmt_account_key *key, int64_t bytes);

void gmt_accounts_replay(struct gmt_moment *moment)
{
	replayed = moment;
}

uint64_t gmt_accounts_now_ms(void)
{
	return replayed ? replayed->ms : gmt_clock_ms();
}

static uint64_t now_events(void)
{
	return replayed ? replayed->events : gmt_clock_events();
}

uint64_t gmt_accounts_read_times(uint64_t now, struct gmt_history *times)
{
	*times = books.times;
	gmt_history_hold(times, books.last_event_ms - books.first_event_ms, now);
	return books.last_event_ms - books.first_event_ms;
}

static bool same_key(const struct gmt_account_key *a, const struct gmt_account_key *b)
{
	return a->gpu == b->gpu && a->kind == b->kind && a->pool == b->pool && a->backs == b->backs;
}

struct gmt_account *gmt_account_get(struct gmt_account_key key)
{
	if (key.origin->ledger_serial != serial) {
		key.origin->ledger_serial = serial;
		key.origin->accounts = NULL;
		key.origin->latest_account = NULL;
	}
	struct gmt_account *account = key.origin->accounts;
	while (account && !same_key(&account->key, &key))
		account = account->next_of_origin;
	if (account)
		return account;
	if (!key.gpu) {
		gmt_heap_drop();
		return NULL;
	}

	account = gmt_heap_alloc(sizeof(*account));
	if (!account)
		return NULL;
	account->key = key;
	account->facts.kind = key.kind;
	account->facts.in_piece = key.origin->piece != NULL;
	account->next_of_origin = key.origin->accounts;
	key.origin->accounts = account;
	*(books.last ? &books.last->next : &books.first) = account;
	books.last = account;
	key.gpu->used = true;
	return account;
}

struct gmt_account *gmt_account_of_tensors(struct gmt_origin *origin, struct gmt_gpu *gpu,
					   struct gmt_reservoir *pool)
{
	struct gmt_account_key key = {
		.origin = origin, .gpu = gpu, .pool = pool, .kind = GMT_KIND_TENSOR
	};
	struct gmt_account *newest = origin->ledger_serial == serial ? origin->accounts : NULL;
	return newest && same_key(&newest->key, &key) ? newest : gmt_account_get(key);
}

void gmt_account_prefetch(const struct gmt_origin *origin)
{
	gmt_prefetch(origin->accounts, offsetof(struct gmt_account, history.floors));
}

/* A site that has not changed since the latest peak still holds what it held then. So the peak
 * needs recording only at a site's first change after it, not by a walk over all sites. */
static void note_peak(const struct gmt_account *account, struct gmt_site *facts)
{
	if (account->peak_serial != account->key.gpu->peak_serial) {
		facts->peak_bytes = facts->bytes;
		facts->peak_count = facts->count;
	}
}

/* Where the kernel driver is not seen, a pool holds at least what has been carved from it. */
static uint64_t uncovered(const struct gmt_reservoir *pool)
{
	return pool ? gmt_excess(pool->used_bytes, pool->reserved_bytes) : 0;
}

static void update_pools(const struct gmt_account_key *key, uint64_t bytes)
{
	key->gpu->counted_bytes -= uncovered(key->pool) + uncovered(key->backs);
	if (key->pool) {
		key->pool->used_bytes += bytes;
		key->pool->seen_inside = true;
	} else {
		key->gpu->counted_bytes += bytes;
	}
	if (key->backs)
		key->backs->reserved_bytes += bytes;
	key->gpu->counted_bytes += uncovered(key->pool) + uncovered(key->backs);
}

static void update_gpu(const struct gmt_account_key *key, uint64_t bytes, uint64_t now)
{
	struct gmt_gpu *gpu = key->gpu;
	enum gmt_category category = gmt_kind_category(key->kind);
	if (category == GMT_CATEGORY_UNCHARGED)
		return;
	update_pools(key, bytes);
	if (gmt_accounts_observer && category == GMT_CATEGORY_LIVE)
		gmt_accounts_observer(key, (int64_t)bytes);
	gpu->live_bytes += category == GMT_CATEGORY_LIVE ? bytes : 0;
	gpu->context_bytes += category == GMT_CATEGORY_CONTEXT ? bytes : 0;

	struct gmt_levels levels = { gmt_gpu_total(gpu), gpu->live_bytes, gpu->context_bytes };
	gmt_highs_record(&gpu->highs, &levels, now);
	gpu->facts.peak_total_bytes = gmt_max(gpu->facts.peak_total_bytes, levels.total_bytes);
	gpu->facts.peak_context_bytes = gmt_max(gpu->facts.peak_context_bytes, gpu->context_bytes);
	if (gpu->live_bytes > gpu->facts.peak_live_bytes) {
		gpu->facts.peak_live_bytes = gpu->live_bytes;
		gpu->facts.total_at_peak_bytes = levels.total_bytes;
		gpu->peak_origin = key->origin;
		gpu->peak_serial++;
	}
}

void gmt_account_adjust(struct gmt_account *account, int64_t bytes, int count)
{
	note_peak(account, &account->facts);
	account->peak_serial = account->key.gpu->peak_serial;
	uint64_t now = now_events();
	gmt_history_hold(&account->history, account->facts.bytes, now);
	account->facts.bytes += (uint64_t)bytes;
	account->facts.count += (uint64_t)count;
	if (account->key.origin->piece_builds)
		books.built_count += (uint64_t)count;
	books.changes++;
	update_gpu(&account->key, (uint64_t)bytes, now);
}

static void note_time(const struct gmt_moment *moment)
{
	if (!books.has_begun)
		books.first_event_ms = books.last_event_ms = moment->ms;
	books.has_begun = true;
	gmt_history_hold(&books.times, books.last_event_ms - books.first_event_ms,
			 moment->events - 1);
	books.last_event_ms = gmt_max(books.last_event_ms, moment->ms);
}

static void follow_piece(const struct gmt_origin *origin)
{
	if (origin->piece != books.piece ||
	    books.piece_allocations >
		    TENSORS_PER_PIECE + TENSORS_PER_PARAMETER * books.built_count) {
		books.piece = origin->piece;
		books.piece_serial++;
		books.piece_allocations = 0;
	}
	books.piece_allocations++;
}

/* Allocations with nothing done between them are one burst, and so are those of one piece of
 * work. Waiting for the GPU is work between streams or handles, but not between tensors: copying
 * data to the GPU waits too. */
static void count_occasion(struct gmt_account *account, uint32_t launches)
{
	const struct gmt_origin *origin = account->key.origin;
	bool is_live = gmt_kind_category(account->key.kind) == GMT_CATEGORY_LIVE;
	uint32_t work = (uint32_t)(books.frees + launches + (is_live ? 0 : gmt_counters.waits));
	follow_piece(origin);
	if (!account->facts.allocations ||
	    (work != account->work_seen &&
	     (!origin->piece || books.piece_serial != account->piece_seen))) {
		account->facts.occasions++;
		account->piece_seen = books.piece_serial;
	}
	account->work_seen = work;
}

/* Threads may run the same stack, each on its own GPU and at its own pace. */
static const struct gmt_account *latest_of(const struct gmt_origin *origin,
					   const struct gmt_gpu *gpu)
{
	const struct gmt_account *latest = origin->latest_account;
	if (!latest || latest->key.gpu == gpu)
		return latest;
	const struct gmt_account *here = origin->accounts;
	while (here && (here->key.gpu != gpu || here->key.kind != latest->key.kind))
		here = here->next_of_origin;
	return here ? here : latest;
}

static void note_event(struct gmt_account *account, const struct gmt_moment *moment, bool repeats)
{
	if (!repeats)
		note_time(moment);
	count_occasion(account, moment->launches);
	if (!repeats || !account->predecessor)
		account->predecessor =
			moment->previous ? latest_of(moment->previous, account->key.gpu) : NULL;
	account->key.origin->latest_account = account;
}

static void note_present_event(struct gmt_account *account)
{
	gmt_counters.allocations += !gmt_thread.repeats_event;
	struct gmt_moment moment = { .events = gmt_clock_events(),
				     .ms = gmt_clock_ms(),
				     .launches = (uint32_t)gmt_clock_launches(),
				     .previous = gmt_thread.last_origin };
	gmt_thread.last_origin = account->key.origin;
	note_event(account, &moment, gmt_thread.repeats_event);
}

void gmt_account_allocate(struct gmt_account *account, uint64_t bytes)
{
	if (replayed) {
		replayed->events++;
		note_event(account, replayed, false);
	} else if (account->key.kind != GMT_KIND_SEGMENT) {
		/* A segment follows from an allocation, and depends on the allocator's mood. */
		note_present_event(account);
	}
	account->facts.allocations++;
	account->facts.allocated_bytes += bytes;
	account->facts.last_event = now_events();
	gmt_account_adjust(account, (int64_t)bytes, 1);
}

static void count_collected(struct gmt_account *account, uint64_t bytes, uint64_t collection)
{
	if (account->collection_seen != collection) {
		account->collection_seen = collection;
		account->collection_bytes = 0;
		account->facts.collections++;
	}
	account->collection_bytes += bytes;
	account->facts.collected_bytes += bytes;
	account->facts.max_collected_bytes =
		gmt_max(account->facts.max_collected_bytes, account->collection_bytes);
}

void gmt_account_free(struct gmt_account *account, uint64_t bytes)
{
	books.frees += account->key.kind != GMT_KIND_SEGMENT;
	uint64_t collection = replayed ? replayed->collection : gmt_thread.collection;
	if (collection)
		count_collected(account, bytes, collection);
	gmt_account_adjust(account, -(int64_t)bytes, -1);
}

void gmt_account_read(const struct gmt_account *account, uint64_t now, struct gmt_site *facts,
		      struct gmt_history *history)
{
	*facts = account->facts;
	note_peak(account, facts);
	if (account->predecessor)
		facts->loop_last_event = account->predecessor->facts.last_event;
	*history = account->history;
	gmt_history_hold(history, facts->bytes, now);
}

struct gmt_account *gmt_accounts_first(void)
{
	return books.first;
}

uint64_t gmt_accounts_changes(void)
{
	return books.changes;
}

void gmt_accounts_forget(void)
{
	memset(&books, 0, sizeof(books));
	gmt_thread.last_origin = NULL;
	gmt_clock_forget();
	serial++;
}
