#include "tracer/ledger/namings.h"

#include <errno.h>
#include <pthread.h>

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/replays.h"

enum { ROOM = 16384, BATCH = ROOM / 2, WRITE_AHEAD = 32 };

/* A record is a header and its words. The header has the clock, the naming and their number. */
enum { COUNT_BITS = 13, NAMING_BITS = 2, EVENT_SHIFT = COUNT_BITS + NAMING_BITS };

/* One thread writes it, and leaves it to another when it ends. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side has its own cache line */
struct ring {
	_Atomic uint32_t written;
	uint32_t known_entered; /* spares the writer a look at the reader's cache line */

	_Alignas(GMT_LINE_BYTES) _Atomic uint32_t entered;
	atomic_bool is_owned;
	struct ring *next;
	struct ring *next_open;
	uint32_t cursor;
	uint32_t end;

	/* A record that starts near the end runs on past it, and so is in one piece. */
	_Alignas(GMT_LINE_BYTES) uint64_t words[ROOM + GMT_MAX_NAMED_WORDS];
};

static __thread struct ring *own_ring __attribute__((tls_model("initial-exec")));
static struct ring *rings;
static pthread_key_t key;
static bool has_key;

static struct ring *open_rings;
static uint64_t due_event; /* nothing that is open is older */

static void leave_ring(void *ring)
{
	own_ring = NULL;
	((struct ring *)ring)->is_owned = false;
}

static struct ring *claim_ring(void)
{
	has_key = has_key || pthread_key_create(&key, leave_ring) == 0;
	struct ring *ring = rings;
	while (ring && ring->is_owned)
		ring = ring->next;
	/* Without the key, each thread would cost a ring for good. */
	if (!ring && has_key && (ring = gmt_heap_map(sizeof(*ring)))) {
		ring->next = rings;
		rings = ring;
	}
	if (ring)
		ring->is_owned = true;
	return ring;
}

static bool has_room(const struct ring *ring, size_t words)
{
	uint32_t written = atomic_load_explicit(&ring->written, memory_order_relaxed);
	return written - ring->known_entered + words < ROOM;
}

GMT_NOINLINE static struct ring *make_room(size_t words)
{
	int saved_errno = errno;
	struct ring *ring = own_ring;
	if (!ring) {
		gmt_ledger_lock();
		ring = own_ring = claim_ring();
		gmt_unlock();
		if (ring)
			pthread_setspecific(key, ring);
	}
	while (ring && (ring->known_entered = ring->entered, !has_room(ring, words)))
		gmt_journal_enter();
	if (!ring)
		gmt_use_miss(gmt_clock_events());
	errno = saved_errno;
	return ring;
}

GMT_HOT uint64_t *gmt_namings_begin(size_t most_words)
{
	struct ring *ring = own_ring;
	if ((!ring || !has_room(ring, most_words)) && !(ring = make_room(most_words)))
		return NULL;
	uint32_t place = atomic_load_explicit(&ring->written, memory_order_relaxed);
	gmt_prefetch_to_write(&ring->words[(place + WRITE_AHEAD) % ROOM]);
	return &ring->words[place % ROOM + 1];
}

GMT_HOT bool gmt_namings_end(enum gmt_naming naming, const uint64_t *end)
{
	struct ring *ring = own_ring;
	uint32_t place = atomic_load_explicit(&ring->written, memory_order_relaxed);
	uint64_t *header = &ring->words[place % ROOM];
	uint32_t count = (uint32_t)(end - header) - 1;
	if (!count && naming != GMT_NAMING_PARTIAL)
		return false;
	*header = gmt_clock_events() << EVENT_SHIFT | (uint64_t)naming << COUNT_BITS | count;
	uint32_t written = place + 1 + count;
	atomic_store_explicit(&ring->written, written, memory_order_release);
	/* A program that makes tensors has the journal entered often enough. */
	return written / BATCH != place / BATCH && written - ring->entered >= BATCH / 2;
}

static void enter_record(enum gmt_naming naming, const uint64_t *words, size_t count,
			 uint64_t event)
{
	if (naming == GMT_NAMING_REPLAY) {
		gmt_replays_launched(words[0], event);
	} else if (naming == GMT_NAMING_STORED) {
		for (size_t i = 0; i < count; i++)
			gmt_use_hide(words[i], event);
	} else if (!gmt_use_name_all(words, count, event) && naming == GMT_NAMING_PARTIAL) {
		gmt_use_miss(event);
	}
}

/* Returns when the next record was written. */
static uint64_t enter_ring(struct ring *ring, uint64_t until_event)
{
	while (ring->cursor != ring->end) {
		const uint64_t *header = &ring->words[ring->cursor % ROOM];
		uint64_t event = *header >> EVENT_SHIFT;
		uint32_t count = *header % (1 << COUNT_BITS);
		if (event > until_event)
			return event;
		enter_record((*header >> COUNT_BITS) % (1 << NAMING_BITS), header + 1, count,
			     event);
		ring->cursor += 1 + count;
	}
	return UINT64_MAX;
}

void gmt_namings_open(void)
{
	open_rings = NULL;
	for (struct ring *ring = rings; ring; ring = ring->next) {
		ring->end = ring->written;
		if (ring->cursor != ring->end) {
			ring->next_open = open_rings;
			open_rings = ring;
		}
	}
	due_event = open_rings ? 0 : UINT64_MAX;
}

/* A block keeps only its latest use, so the order among rings does not matter. */
void gmt_namings_enter(uint64_t until_event)
{
	if (until_event < due_event)
		return;
	due_event = UINT64_MAX;
	for (struct ring *ring = open_rings; ring; ring = ring->next_open)
		due_event = gmt_min(due_event, enter_ring(ring, until_event));
}

void gmt_namings_close(uint64_t until_event)
{
	gmt_namings_enter(until_event);
	for (struct ring *ring = open_rings; ring; ring = ring->next_open)
		ring->entered = ring->cursor;
}

/* The clock starts again, so what the parent wrote would never be due. */
GMT_AFTER_FORK(reset)
{
	for (struct ring *ring = rings; ring; ring = ring->next) {
		ring->entered = ring->cursor = ring->known_entered = ring->written;
		ring->is_owned = ring == own_ring;
	}
}
