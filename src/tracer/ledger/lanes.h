/* The journal's rings, one for each thread, and the one order in which their entries are read. If
 * one entry led to another, in whichever threads, it is read first.
 *
 * A thread that writes must have the turn, which is a number in one shared word. Taking it steps
 * the number, and puts that in the lane as a stamp for the entries that follow. So while one thread
 * works alone, or several hand over now and then, a writer only reads that word. Threads that work
 * side by side would fight over it. They share a turn instead, and stamp each entry with the
 * kernel's monotonic clock. */
#pragma once

#include "tracer/core/clock.h"
#include "tracer/core/thread.h"

enum { GMT_MAX_LANES = 4096, GMT_MAX_ENTRY_WORDS = 4097, GMT_LANE_AHEAD = 48 };

/* The first word of an entry. All but its length is the journal's. */
struct gmt_entry {
	_Alignas(uint64_t) uint16_t words; /* 0 in a stamp */
	uint8_t change;
	uint8_t kind; /* of a tensor's pool, of a buffer, of a naming or of an edge */
	uint8_t ordinal;
	bool is_carved;
	bool is_own;
	bool free_unseen;
};

struct gmt_stamp {
	struct gmt_entry head;
	uint64_t turn;
	uint64_t ns;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side has its own cache line */
struct gmt_lane {
	atomic_bool is_busy;
	_Atomic uint32_t written;
	uint32_t known_read; /* spares the writer a look at the reader's cache line */
	uint32_t batch_end;
	uint64_t turn;
	struct gmt_ticker ticker;
	/* An entry that starts near the ring's end runs on past it, and so is in one piece. */
	uint64_t *ring;
	uint32_t last_place; /* one less than a power of two */
	uint32_t number;

	_Alignas(GMT_LINE_BYTES) _Atomic uint32_t read;
	uint32_t cursor;
	uint32_t end;
	struct gmt_stamp stamp;
	struct gmt_lane *later[2];
	_Atomic uint64_t owner; /* its process and thread, or 0 */
};

/* A cache line of its own. */
struct gmt_turn {
	_Alignas(GMT_LINE_BYTES) _Atomic uint64_t number;
};
GMT_INTERNAL struct gmt_turn gmt_turn;

/* The entry that is being written. */
struct gmt_writing {
	void *entry;
	struct gmt_lane *lane;
};

/* The seldom parts of the two functions below. */
struct gmt_lane *gmt_lane_claim(size_t words, void (*read_all)(void));
void gmt_lane_prepare(struct gmt_lane *lane, size_t words, void (*read_all)(void));
bool gmt_lane_ends_batch(struct gmt_lane *lane);

static inline uint32_t gmt_lane_written(const struct gmt_lane *lane)
{
	return atomic_load_explicit(&lane->written, memory_order_relaxed);
}

static inline void *gmt_lane_at(const struct gmt_lane *lane, uint32_t place)
{
	return &lane->ring[place & lane->last_place];
}

static inline bool gmt_lane_has_room(const struct gmt_lane *lane, size_t words)
{
	return gmt_lane_written(lane) - lane->known_read + words <= lane->last_place;
}

/* Room for an entry of at most this length, or NULLs if there is no lane to be had. If the lane is
 * full, it calls `read_all`. Keeps errno. */
GMT_INLINE struct gmt_writing gmt_lane_begin(size_t words, void (*read_all)(void))
{
	struct gmt_lane *lane = gmt_thread.lane;
	if (GMT_SELDOM(!lane || atomic_load_explicit(&lane->is_busy, memory_order_relaxed))) {
		if (!(lane = gmt_lane_claim(words, read_all)))
			return (struct gmt_writing){ 0 };
	} else {
		atomic_store_explicit(&lane->is_busy, true, memory_order_relaxed);
		atomic_signal_fence(memory_order_seq_cst);
		if (GMT_SELDOM(lane->turn != gmt_turn.number || !gmt_lane_has_room(lane, words)))
			gmt_lane_prepare(lane, words, read_all);
	}
	uint32_t place = gmt_lane_written(lane);
	gmt_prefetch_to_write(gmt_lane_at(lane, place + GMT_LANE_AHEAD));
	return (struct gmt_writing){ gmt_lane_at(lane, place), lane };
}

/* Returns true when the lanes have become worth reading. */
GMT_INLINE bool gmt_lane_end(struct gmt_lane *lane, size_t words, bool is_event)
{
	uint32_t written = gmt_lane_written(lane) + (uint32_t)words;
	atomic_store_explicit(&lane->written, written, memory_order_release);
	if (is_event)
		gmt_ticker_step(&lane->ticker);
	bool has_batch =
		GMT_SELDOM((int32_t)(written - lane->batch_end) >= 0) && gmt_lane_ends_batch(lane);
	atomic_store_explicit(&lane->is_busy, false, memory_order_release);
	return has_batch;
}

/* With the lock. The first returns whether anything is waiting, and if so the others must follow.
 * The second gives the next entries until it returns 0, and the third gives back their room. */
bool gmt_lanes_open(void);
size_t gmt_lanes_read(const struct gmt_entry **entries, size_t room);
void gmt_lanes_close(void);
