#include "tracer/ledger/journal.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/ledger/blocks.h"
#include "tracer/ledger/frees.h"
#include "tracer/ledger/namings.h"
#include "tracer/ledger/tsc.h"

enum { LANES = 16, ROOM = 4096, BATCH = 2048 };
/* How many entries ahead the writer and the reader start to fetch. */
enum { WRITE_AHEAD = 8, LOOK_AHEAD = 4 };

enum change { TENSOR_MADE, BUFFER_MADE, TENSOR_FREED, BUFFER_FREED, BACKWARD_EDGE };

struct entry {
	uint64_t order;
	uint64_t events;
	uint64_t tick;
	union {
		const char *pool; /* of a tensor */
		struct gmt_pool_record *pool_record;
		struct gmt_receipt *receipt;
	};
	uint64_t address;
	struct gmt_callsite *callsite;
	union {
		uint64_t bytes;
		uint64_t collection;
	};
	const struct gmt_callsite *previous;
	uint32_t launches;
	uint8_t change;
	uint8_t kind; /* of a tensor's pool, of a buffer, or of an edge */
	union {
		uint8_t ordinal; /* of a tensor */
		bool is_own;
	};
	union {
		bool is_carved; /* of a tensor */
		bool free_unseen;
	};
};
_Static_assert(GMT_MAX_GPUS < UINT8_MAX, "an entry has one byte for a GPU");

/* Any thread may write in any lane, one at a time. A thread stays in its lane until it meets
 * another there, so most programs use the first alone. */
static GMT_HOT_DATA struct lane {
	_Alignas(GMT_LINE_BYTES) atomic_bool is_busy;
	_Atomic uint32_t written;
	_Atomic uint32_t entered;
	struct entry *_Atomic ring; /* mapped by its first writer */
} lanes[LANES];

static _Atomic uint32_t lanes_used;
static __thread uint32_t own_lane __attribute__((tls_model("initial-exec")));
static struct gmt_tsc_span span;

static void enter_tensor(const struct entry *entry)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(entry->ordinal);
	struct gmt_site_record *site =
		gmt_site_of_tensors(entry->callsite, gpu, entry->kind, entry->pool);
	gmt_blocks_add_tensor(site, entry->address, entry->bytes, entry->is_carved);
}

static void enter_buffer(const struct entry *entry)
{
	struct gmt_site_record *site =
		gmt_site_get((struct gmt_site_key){ .callsite = entry->callsite,
						    .gpu = entry->pool_record->gpu,
						    .pool = entry->pool_record,
						    .kind = entry->kind });
	gmt_site_label(site, NULL, entry->is_own);
	gmt_blocks_add(GMT_SPACE_ADDRESS, entry->address,
		       (struct gmt_block){ .address = entry->address,
					   .bytes = entry->bytes,
					   .site = site,
					   .free_unseen = entry->free_unseen });
}

static bool is_allocation(const struct entry *entry)
{
	return entry->change <= BUFFER_MADE;
}

__attribute__((always_inline)) static inline void enter(const struct entry *entry)
{
	struct gmt_moment moment = { .events = entry->events };
	if (is_allocation(entry)) {
		moment.ms = gmt_tsc_span_ms(&span, entry->tick);
		moment.launches = entry->launches;
		moment.previous = entry->previous;
	} else {
		moment.collection = entry->collection;
	}
	gmt_sites_replay(&moment);
	if (entry->change == TENSOR_MADE)
		enter_tensor(entry);
	else if (entry->change == TENSOR_FREED)
		gmt_blocks_take_from(entry->pool, entry->address);
	else if (entry->change == BUFFER_MADE)
		enter_buffer(entry);
	else if (entry->change == BUFFER_FREED)
		gmt_frees_enter(entry->receipt, entry->address, entry->callsite);
	else
		gmt_backward_note(entry->kind);
	gmt_sites_replay(NULL);
}

/* The waiting part of one lane. */
struct reader {
	const struct entry *ring;
	uint64_t order; /* of the next entry */
	uint32_t next;
	uint32_t end;
	uint32_t lane;
};

/* Each step uses what the one after it fetched earlier. */
static inline void look_ahead(const struct entry *ring, uint32_t next)
{
	const struct entry *soon = &ring[(next + LOOK_AHEAD) % ROOM];
	const struct entry *later = &ring[(next + 2 * LOOK_AHEAD) % ROOM];
	const struct entry *last = &ring[(next + 4 * LOOK_AHEAD) % ROOM];
	if (is_allocation(soon))
		gmt_site_prefetch(soon->callsite);
	if (is_allocation(later)) {
		__builtin_prefetch(&later->callsite->operation);
		__builtin_prefetch(&later->callsite->latest_site);
	}
	__builtin_prefetch(last);
	__builtin_prefetch(&last->change);
}

/* The next entry, and those after it in its lane that come before `until`. */
static void enter_run(struct reader *reader, uint64_t until)
{
	const struct entry *ring = reader->ring;
	uint32_t next = reader->next;
	do {
		if (reader->end - next > 2 * LOOK_AHEAD)
			look_ahead(ring, next);
		gmt_namings_enter(ring[next % ROOM].events);
		enter(&ring[next++ % ROOM]);
	} while (next != reader->end && ring[next % ROOM].order < until);
	reader->next = next;
}

static bool is_due(struct reader *reader, uint64_t cutoff)
{
	if (reader->next == reader->end)
		return false;
	reader->order = reader->ring[reader->next % ROOM].order;
	return reader->order < cutoff;
}

/* An entry that is older than the cutoff was begun before we look at any lane. So whatever led up
 * to it, in any thread, has been written by then. One that is still being written is not waited
 * for: nothing can depend on it yet. */
static void enter_waiting(void)
{
	uint64_t now = gmt_clock_events();
	uint64_t cutoff = gmt_counters.allocations + gmt_counters.releases;
	gmt_namings_open();
	struct reader readers[LANES];
	size_t count = 0;
	for (uint32_t i = 0; i == 0 || lanes_used >> i; i++) {
		readers[count] = (struct reader){ .next = lanes[i].entered, .lane = i };
		readers[count].end = lanes[i].written;
		readers[count].ring = lanes[i].ring;
		count += is_due(&readers[count], cutoff);
	}
	if (count)
		gmt_tsc_span_advance(&span, gmt_tsc(), gmt_clock_ms());
	while (count) {
		struct reader *first = readers;
		for (size_t i = 1; i < count; i++)
			first = readers[i].order < first->order ? &readers[i] : first;
		enter_run(first, count == 1 ? cutoff : 0);
		if (!is_due(first, cutoff)) {
			lanes[first->lane].entered = first->next;
			*first = readers[--count];
		}
	}
	gmt_namings_close(now);
}

void gmt_ledger_lock(void)
{
	gmt_lock();
	int saved_errno = errno;
	enter_waiting();
	errno = saved_errno;
}

static inline bool claim_lane(uint32_t index)
{
	return !atomic_exchange_explicit(&lanes[index].is_busy, true, memory_order_acquire);
}

static inline void leave_lane(struct lane *lane)
{
	atomic_store_explicit(&lane->is_busy, false, memory_order_release);
}

/* LANES if all are busy. */
GMT_NOINLINE static uint32_t claim_other_lane(uint32_t index)
{
	for (size_t tries = 1; tries < LANES; tries++) {
		index = (index + 1) % LANES;
		lanes_used |= 1U << index;
		if (claim_lane(index))
			return own_lane = index;
	}
	return LANES;
}

/* The first tick needs a reading before it. */
GMT_NOINLINE static struct entry *open_ring(struct lane *lane)
{
	int saved_errno = errno;
	gmt_ledger_lock();
	gmt_tsc_span_advance(&span, gmt_tsc(), gmt_clock_ms());
	gmt_unlock();
	struct entry *ring = gmt_heap_map(ROOM * sizeof(*ring));
	lane->ring = ring;
	errno = saved_errno;
	return ring;
}

/* An entry that is being written. Without a lane, it is entered at once. */
struct writing {
	struct entry *entry;
	struct lane *lane;
	uint32_t place;
};

__attribute__((always_inline)) static inline struct writing begin_entry(struct entry *spare)
{
	uint32_t index = own_lane;
	if (claim_lane(index) || (index = claim_other_lane(index)) < LANES) {
		struct lane *lane = &lanes[index];
		uint32_t place = lane->written;
		struct entry *ring = lane->ring;
		if (place - lane->entered < ROOM && (ring || (ring = open_ring(lane)))) {
			gmt_prefetch_to_write(&ring[(place + WRITE_AHEAD) % ROOM]);
			gmt_prefetch_to_write(&ring[(place + WRITE_AHEAD) % ROOM].is_carved);
			return (struct writing){ &ring[place % ROOM], lane, place };
		}
		leave_lane(lane);
	}
	return (struct writing){ .entry = spare };
}

GMT_NOINLINE static void enter_at_once(const struct entry *entry)
{
	int saved_errno = errno;
	gmt_ledger_lock();
	gmt_tsc_span_advance(&span, gmt_tsc(), gmt_clock_ms());
	enter(entry);
	gmt_unlock();
	errno = saved_errno;
}

__attribute__((always_inline)) static inline bool end_entry(struct writing writing)
{
	if (!writing.lane) {
		enter_at_once(writing.entry);
		return false;
	}
	uint32_t written = writing.place + 1;
	atomic_store_explicit(&writing.lane->written, written, memory_order_release);
	leave_lane(writing.lane);
	return written % BATCH == 0 && written - writing.lane->entered >= BATCH / 2;
}

/* An entry's order is the sum of two counters, one of which it steps. So if one change led to
 * another, in whichever threads, the second has the higher order. */
static inline void stamp_allocation(struct entry *entry, struct gmt_callsite *callsite)
{
	uint64_t allocations = gmt_counters.allocations++;
	uint64_t launches = gmt_clock_launches();
	entry->order = allocations + gmt_counters.releases;
	entry->events = allocations + launches + gmt_counters.waits;
	entry->launches = (uint32_t)launches;
	entry->tick = gmt_tsc();
	entry->callsite = callsite;
	entry->previous = gmt_thread.last_callsite;
	gmt_thread.last_callsite = callsite;
}

static inline void stamp_free(struct entry *entry)
{
	uint64_t releases = gmt_counters.releases++;
	entry->order = releases + gmt_counters.allocations;
	entry->events = gmt_clock_events();
	entry->collection = gmt_thread.collection;
}

GMT_HOT bool gmt_journal_allocated(const struct gmt_pool_block *block)
{
	struct entry spare;
	struct writing writing = begin_entry(&spare);
	struct entry *entry = writing.entry;
	stamp_allocation(entry, block->callsite);
	entry->change = TENSOR_MADE;
	entry->pool = block->pool;
	entry->address = block->address;
	entry->bytes = block->bytes;
	entry->ordinal = (uint8_t)gmt_min(block->ordinal, UINT8_MAX);
	entry->kind = block->kind;
	entry->is_carved = block->is_carved;
	return end_entry(writing);
}

GMT_HOT bool gmt_journal_freed(const char *pool, uint64_t address)
{
	struct entry spare;
	struct writing writing = begin_entry(&spare);
	struct entry *entry = writing.entry;
	stamp_free(entry);
	entry->change = TENSOR_FREED;
	entry->pool = pool;
	entry->address = address;
	return end_entry(writing);
}

GMT_HOT bool gmt_journal_buffer_allocated(const struct gmt_pool_buffer *buffer)
{
	struct entry spare;
	struct writing writing = begin_entry(&spare);
	struct entry *entry = writing.entry;
	stamp_allocation(entry, buffer->callsite);
	entry->change = BUFFER_MADE;
	entry->pool_record = buffer->pool;
	entry->address = buffer->address;
	entry->bytes = buffer->bytes;
	entry->kind = (uint8_t)buffer->kind;
	entry->is_own = buffer->is_own;
	entry->free_unseen = buffer->free_unseen;
	return end_entry(writing);
}

GMT_HOT bool gmt_journal_buffer_freed(uint64_t address, struct gmt_callsite *callsite,
				      struct gmt_receipt *receipt)
{
	struct entry spare;
	struct writing writing = begin_entry(&spare);
	struct entry *entry = writing.entry;
	stamp_free(entry);
	entry->change = BUFFER_FREED;
	entry->receipt = receipt;
	entry->address = address;
	entry->callsite = callsite;
	return end_entry(writing);
}

bool gmt_journal_backward(enum gmt_backward_event event)
{
	struct entry spare;
	struct writing writing = begin_entry(&spare);
	uint64_t releases = gmt_counters.releases++;
	*writing.entry = (struct entry){ .order = releases + gmt_counters.allocations,
					 .change = BACKWARD_EDGE,
					 .kind = (uint8_t)event };
	return end_entry(writing);
}

void gmt_journal_enter(void)
{
	gmt_ledger_lock();
	gmt_unlock();
}

GMT_AFTER_FORK(reset)
{
	for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
		/* If a signal handler forked, its thread may yet finish an entry of the parent. */
		uint32_t next = lane->written + lane->is_busy;
		lane->written = next;
		lane->entered = next;
		lane->is_busy = false;
	}
}
