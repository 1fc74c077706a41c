#include "tracer/ledger/lanes.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/heap.h"

enum { STAMP_WORDS = sizeof(struct gmt_stamp) / sizeof(uint64_t), READ_AHEAD_WORDS = 256 };

/* A turn's lowest bit says that it is shared. A lane whose turn is 0 has none. */
enum { IS_SHARED = 1, TURN_STEP = 2 };

/* Taking the turn from another core costs about as much as this many readings of the clock, if
 * those are as quick as they should be. The choice is made anew after so many entries. */
enum { READINGS_PER_HANDOVER = 4, QUICK_READING_NS = 100, SAMPLE_ENTRIES = 1024 };

GMT_HOT_DATA struct gmt_turn gmt_turn = { TURN_STEP };

static struct gmt_lane *_Atomic lanes;
static pthread_key_t key;
static bool has_key;

static struct reading {
	struct gmt_lane *earliest; /* a skew heap of the lanes that have something due */
	uint64_t last_turn;	   /* that is due */
	uint64_t first_turn;	   /* of this process, as against its parent */
	const struct gmt_lane *latest;
	uint64_t entries;
	uint64_t handovers;
} reading;

/* It passes to another thread, with what is still in it. */
static void leave_lane(void *lane)
{
	gmt_thread.lane = NULL;
	((struct gmt_lane *)lane)->is_owned = false;
}

static void make_key(void)
{
	has_key = pthread_key_create(&key, leave_lane) == 0;
}

static struct gmt_lane *take_free_lane(void)
{
	for (struct gmt_lane *lane = lanes; lane; lane = lane->next) {
		if (lane->is_owned || atomic_exchange(&lane->is_owned, true))
			continue;
		if (!lane->is_busy)
			return lane;
		lane->is_owned = false;
	}
	return NULL;
}

static struct gmt_lane *make_lane(void)
{
	struct gmt_lane *lane = gmt_heap_map(sizeof(*lane));
	if (!lane)
		return NULL;
	lane->is_owned = true;
	lane->batch_end = GMT_LANE_BATCH;
	gmt_ticker_add(&lane->ticker);
	lane->next = lanes;
	while (!atomic_compare_exchange_weak(&lanes, &lane->next, lane)) {
	}
	return lane;
}

/* A thread's own lane is busy only if a signal has interrupted an entry. That one may yet be
 * finished, or never, so the thread moves on and the lane stays unused for as long as it is busy.
 */
GMT_NOINLINE struct gmt_lane *gmt_lane_claim(size_t words, void (*read_all)(void))
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;
	pthread_once(&once, make_key);
	/* Without the key, each thread would cost a lane for good. */
	struct gmt_lane *lane = has_key ? take_free_lane() : NULL;
	if (lane || (has_key && (lane = make_lane()))) {
		lane->is_busy = true;
		pthread_setspecific(key, lane);
		if (gmt_thread.lane)
			leave_lane(gmt_thread.lane);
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
		turn = gmt_turn.number += TURN_STEP;
	uint64_t ns = turn & IS_SHARED ? gmt_clock_ns() : 0;
	uint32_t place = gmt_lane_written(lane);
	gmt_prefetch_to_write(&lane->words[(place + GMT_LANE_AHEAD) % GMT_LANE_WORDS]);
	*(struct gmt_stamp *)&lane->words[place % GMT_LANE_WORDS] =
		(struct gmt_stamp){ .turn = turn, .ns = ns };
	lane->turn = turn & IS_SHARED ? 0 : turn;
	atomic_store_explicit(&lane->written, place + STAMP_WORDS, memory_order_release);
}

/* Another lane may have had this one read meanwhile. */
GMT_NOINLINE bool gmt_lane_ends_batch(struct gmt_lane *lane)
{
	uint32_t written = gmt_lane_written(lane);
	lane->known_read = lane->read;
	bool has_batch = written - lane->known_read >= GMT_LANE_BATCH;
	lane->batch_end = (has_batch ? written : lane->known_read) + GMT_LANE_BATCH;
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
	return (const struct gmt_entry *)&lane->words[lane->cursor % GMT_LANE_WORDS];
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
	while (lane && lane->cursor == lane->written)
		lane = lane->next;
	if (!lane)
		return false;
	reading.last_turn = atomic_fetch_add(&gmt_turn.number, TURN_STEP);
	for (lane = lanes; lane; lane = lane->next) {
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
	for (struct gmt_lane *lane = lanes; lane; lane = lane->next)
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
	for (struct gmt_lane *lane = lanes; lane; lane = lane->next) {
		lane->read = lane->cursor = lane->written;
		lane->stamp.turn = 0;
		if (lane != gmt_thread.lane)
			lane->is_owned = lane->is_busy = false;
	}
}
