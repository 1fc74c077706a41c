#include "tracer/ledger/lanes.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/heap.h"

enum { STAMP_WORDS = sizeof(struct gmt_stamp) / sizeof(uint64_t), READ_AHEAD_WORDS = 256 };

/* Long rings make for few batches. Few programs have many busy threads, but some have many. */
enum { LONG_RINGS = 8, LONG_RING_WORDS = 1 << 15, SHORT_RING_WORDS = 1 << 13 };

/* How many lanes a new thread looks at for one whose thread has ended. */
enum { PROBES = 8 };

/* A turn's lowest bit says that it is shared. A lane whose turn is 0 has none. */
enum { IS_SHARED = 1, TURN_STEP = 2 };

/* Taking the turn from another core costs about as much as this many readings of the clock, if
 * those are as quick as they should be. The choice is made anew after so many entries. */
enum { READINGS_PER_HANDOVER = 4, QUICK_READING_NS = 100, SAMPLE_ENTRIES = 1024 };

GMT_HOT_DATA struct gmt_turn gmt_turn = { TURN_STEP };

static struct gmt_lane lanes[GMT_MAX_LANES];
static _Atomic uint32_t lane_count;

static struct reading {
	struct gmt_lane *earliest; /* a skew heap of the lanes that have something due */
	uint64_t last_turn;	   /* that is due */
	uint64_t first_turn;	   /* of this process, as against its parent */
	const struct gmt_lane *latest;
	uint64_t entries;
	uint64_t handovers;
} reading;

static uint64_t this_thread(void)
{
	return (uint64_t)getpid() << 32 | (uint64_t)syscall(SYS_gettid);
}

/* The kernel is asked, since a key's destructor may take malloc to set and may miss its turn. */
static bool has_ended(uint64_t thread, uint64_t asker)
{
	return thread >> 32 == asker >> 32 &&
	       syscall(SYS_tgkill, (pid_t)(thread >> 32), (pid_t)thread, 0) != 0 && errno == ESRCH;
}

/* It passes to the new thread with what is still in it. */
static struct gmt_lane *take_free_lane(uint64_t thread)
{
	static _Atomic uint32_t next;
	uint32_t count = lane_count;
	for (size_t i = 0; i < gmt_min(count, PROBES); i++) {
		struct gmt_lane *lane = &lanes[next++ % count];
		uint64_t owner = lane->owner;
		if ((!owner || has_ended(owner, thread)) && !lane->is_busy &&
		    atomic_compare_exchange_strong(&lane->owner, &owner, thread))
			return lane;
	}
	return NULL;
}

/* A lane is counted first and owned afterwards, so another thread may get it in between. */
static struct gmt_lane *take_lane(void)
{
	uint64_t thread = this_thread();
	struct gmt_lane *lane = take_free_lane(thread);
	for (uint32_t count = lane_count; !lane && count < GMT_MAX_LANES; count = lane_count) {
		uint64_t none = 0;
		if (atomic_compare_exchange_strong(&lane_count, &count, count + 1) &&
		    atomic_compare_exchange_strong(&lanes[count].owner, &none, thread))
			lane = &lanes[count];
	}
	return lane;
}

static bool open_ring(struct gmt_lane *lane)
{
	lane->number = (uint32_t)(lane - lanes);
	uint32_t words = lane->number < LONG_RINGS ? LONG_RING_WORDS : SHORT_RING_WORDS;
	lane->ring = gmt_heap_map((words + GMT_MAX_ENTRY_WORDS) * sizeof(*lane->ring));
	lane->last_place = words - 1;
	if (lane->ring)
		gmt_ticker_add(&lane->ticker);
	return lane->ring;
}

/* A thread's own lane is busy only if a signal has interrupted an entry. That one may yet be
 * finished, or never, so the thread moves on and the lane stays unused for as long as it is busy.
 */
GMT_NOINLINE struct gmt_lane *gmt_lane_claim(size_t words, void (*read_all)(void))
{
	int saved_errno = errno;
	struct gmt_lane *lane = take_lane();
	if (lane && !lane->ring && !open_ring(lane)) {
		lane->owner = 0;
		lane = NULL;
	}
	if (lane) {
		lane->is_busy = true;
		if (gmt_thread.lane)
			gmt_thread.lane->owner = 0;
		gmt_thread.lane = lane;
		gmt_lane_prepare(lane, words, read_all);
	}
	errno = saved_errno;
	return lane;
}

GMT_NOINLINE static void make_room(struct gmt_lane *lane, size_t words, void (*read_all)(void))
{
	while (lane->known_read = lane->read, !gmt_lane_has_room(lane, words))
		read_all();
}

GMT_NOINLINE void gmt_lane_prepare(struct gmt_lane *lane, size_t words, void (*read_all)(void))
{
	if (!gmt_lane_has_room(lane, STAMP_WORDS + words))
		make_room(lane, STAMP_WORDS + words, read_all);
	uint64_t turn = gmt_turn.number;
	if (turn == lane->turn)
		return;
	if (!(turn & IS_SHARED))
		turn = atomic_fetch_add(&gmt_turn.number, TURN_STEP) + TURN_STEP;
	uint64_t ns = turn & IS_SHARED ? gmt_clock_ns() : 0;
	uint32_t place = gmt_lane_written(lane);
	gmt_prefetch_to_write(gmt_lane_at(lane, place + GMT_LANE_AHEAD));
	*(struct gmt_stamp *)gmt_lane_at(lane, place) =
		(struct gmt_stamp){ .turn = turn, .ns = ns };
	lane->turn = turn & IS_SHARED ? 0 : turn;
	atomic_store_explicit(&lane->written, place + STAMP_WORDS, memory_order_release);
}

/* Another lane may have had this one read meanwhile. */
GMT_NOINLINE bool gmt_lane_ends_batch(struct gmt_lane *lane)
{
	uint32_t written = gmt_lane_written(lane);
	uint32_t batch = lane->last_place / 2;
	lane->known_read = lane->read;
	bool has_batch = written - lane->known_read >= batch;
	lane->batch_end = (has_batch ? written : lane->known_read) + batch;
	return has_batch;
}

static bool is_earlier(const struct gmt_lane *one, const struct gmt_lane *other)
{
	return one->stamp.turn != other->stamp.turn ? one->stamp.turn < other->stamp.turn
						    : one->stamp.ns < other->stamp.ns;
}

static struct gmt_lane *meld(struct gmt_lane *one, struct gmt_lane *other)
{
	struct gmt_lane *root;
	struct gmt_lane **link = &root;
	while (one && other) {
		struct gmt_lane *first = is_earlier(other, one) ? other : one;
		other = first == one ? other : one;
		one = first->later[1];
		first->later[1] = first->later[0];
		*link = first;
		link = &first->later[0];
	}
	*link = one ? one : other;
	return root;
}

static const struct gmt_entry *next_of(const struct gmt_lane *lane)
{
	return gmt_lane_at(lane, lane->cursor);
}

/* Moves past any stamps, and queues the lane if the entry after them is due. */
static void queue(struct gmt_lane *lane)
{
	for (; lane->cursor != lane->end; lane->cursor += next_of(lane)->words ?: STAMP_WORDS) {
		if (!next_of(lane)->words)
			lane->stamp = *(const struct gmt_stamp *)next_of(lane);
		else if (lane->stamp.turn >= reading.first_turn)
			break;
	}
	if (lane->cursor != lane->end && lane->stamp.turn <= reading.last_turn) {
		lane->later[0] = lane->later[1] = NULL;
		reading.earliest = meld(reading.earliest, lane);
	}
}

/* The reader ends the turn before it looks. An entry that is due was begun before that, so whatever
 * led up to it has been written by then. One that is still being written is not waited for: nothing
 * can depend on it yet. */
bool gmt_lanes_open(void)
{
	struct gmt_lane *lane = lanes;
	const struct gmt_lane *end = lanes + lane_count;
	while (lane < end && lane->cursor == lane->written)
		lane++;
	if (lane == end)
		return false;
	reading.last_turn = atomic_fetch_add(&gmt_turn.number, TURN_STEP);
	for (lane = lanes; lane < lanes + lane_count; lane++) {
		lane->end = lane->written;
		queue(lane);
	}
	return true;
}

size_t gmt_lanes_read(const struct gmt_entry **entries, size_t room)
{
	size_t count = 0;
	for (struct gmt_lane *lane; count < room && (lane = reading.earliest);) {
		reading.earliest = meld(lane->later[0], lane->later[1]);
		reading.handovers += lane != reading.latest;
		reading.latest = lane;
		do {
			__builtin_prefetch((const uint64_t *)next_of(lane) + READ_AHEAD_WORDS);
			entries[count] = next_of(lane);
			lane->cursor += entries[count++]->words;
		} while (count < room && lane->cursor != lane->end && next_of(lane)->words);
		queue(lane);
	}
	reading.entries += count;
	return count;
}

/* Two entries must never get the same reading if one led to the other. */
static bool clock_is_fit(void)
{
	uint64_t quickest_ns = UINT64_MAX;
	uint64_t before = gmt_clock_ns();
	for (size_t i = 0; i < 8; i++) {
		uint64_t now = gmt_clock_ns();
		quickest_ns = gmt_min(quickest_ns, gmt_excess(now, before));
		before = now;
	}
	return quickest_ns && quickest_ns <= QUICK_READING_NS;
}

void gmt_lanes_close(void)
{
	for (struct gmt_lane *lane = lanes; lane < lanes + lane_count; lane++)
		if (lane->read != lane->cursor)
			atomic_store_explicit(&lane->read, lane->cursor, memory_order_release);
	if (reading.entries < SAMPLE_ENTRIES)
		return;
	bool shares = reading.handovers * READINGS_PER_HANDOVER > reading.entries && clock_is_fit();
	if (shares != (reading.last_turn & IS_SHARED))
		gmt_turn.number += IS_SHARED;
	reading.entries = reading.handovers = 0;
}

/* If a signal handler forked, its thread may yet finish an entry of the parent's. */
GMT_AFTER_FORK(reset)
{
	gmt_turn.number = (gmt_turn.number | IS_SHARED) + 1;
	reading = (struct reading){ .first_turn = gmt_turn.number };
	for (struct gmt_lane *lane = lanes; lane < lanes + lane_count; lane++) {
		lane->read = lane->cursor = lane->written;
		lane->stamp.turn = 0;
		lane->owner = lane == gmt_thread.lane ? this_thread() : 0;
		if (lane != gmt_thread.lane)
			lane->is_busy = false;
	}
}
