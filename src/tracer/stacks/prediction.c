/* Each thread records its habits on a tape, and reads its guesses from an earlier place on it.
 * After a wrong guess it reads on from where the same two habits in a row last surprised it. That
 * soon puts the two places one pass of the outermost loop apart, and from then on inner loops end
 * as expected too. */
#include "tracer/stacks/prediction.h"

#include <stdatomic.h>

#include "tracer/core/heap.h"
#include "tracer/core/hot.h"
#include "tracer/core/intern.h"
#include "tracer/core/thread.h"

enum { MAX_HABITS = 1 << 16, TAPES = 16, CELLS = 1 << 13, CELLS_AHEAD = 16, SURPRISE_BITS = 12 };

/* Threads past the number of tapes share them, which only makes for worse guesses. */
struct tape {
	const struct gmt_habit *_Atomic cells[CELLS];
	_Atomic uint16_t surprises[1 << SURPRISE_BITS];
};
static struct tape *tapes[TAPES];

static __thread struct {
	struct tape *tape;
	uint32_t reading;
	uint32_t writing;
} heads __attribute__((tls_model("initial-exec")));

static _Atomic size_t habit_count;

static inline const struct gmt_habit *cell(uint32_t place)
{
	return atomic_load_explicit(&heads.tape->cells[place % CELLS], memory_order_acquire);
}

GMT_HOT const struct gmt_habit *gmt_habit_expected(void)
{
	return heads.tape ? cell(heads.reading) : NULL;
}

GMT_HOT void gmt_habit_follow(const struct gmt_habit *habit)
{
	atomic_store_explicit(&heads.tape->cells[heads.writing++ % CELLS], habit,
			      memory_order_release);
	__builtin_prefetch(&heads.tape->cells[(heads.writing + CELLS_AHEAD) % CELLS]);
	__builtin_prefetch(&heads.tape->cells[(heads.reading + CELLS_AHEAD) % CELLS]);
	const struct gmt_habit *next = cell(++heads.reading);
	if (!next || next == habit)
		return;
	gmt_prefetch(cell(heads.reading + 1), sizeof(*next));
	gmt_prefetch(next->native, next->native_bytes);
}

static const struct gmt_habit *intern(const struct gmt_habit *seen)
{
	uint64_t key = gmt_memo_key(GMT_MEMO_HABIT, (uintptr_t)seen->native);
	key = gmt_hash_word(gmt_hash_word(key, seen->language_hash), (uintptr_t)seen->origin);
	struct gmt_habit *habit = gmt_memo_get(key);
	if (habit || habit_count >= MAX_HABITS)
		return habit;
	gmt_lock();
	if ((habit = gmt_heap_alloc(sizeof(*habit)))) {
		gmt_memo_put(key, memcpy(habit, seen, sizeof(*habit)));
		habit_count++;
	}
	gmt_unlock();
	return habit;
}

static struct tape *take_tape(void)
{
	static size_t given;
	gmt_lock();
	struct tape **place = &tapes[given++ % TAPES];
	if (!*place)
		*place = gmt_heap_map(sizeof(**place));
	struct tape *tape = *place;
	gmt_unlock();
	return tape;
}

void gmt_habit_learn(const struct gmt_habit *seen)
{
	const struct gmt_habit *habit = intern(seen);
	if (!habit || (!heads.tape && !(heads.tape = take_tape())))
		return;
	uint64_t turn = gmt_hash_word(gmt_hash_word(0, (uintptr_t)cell(heads.writing - 1)),
				      (uintptr_t)habit);
	_Atomic uint16_t *surprise = &heads.tape->surprises[turn >> (64 - SURPRISE_BITS)];
	uint16_t place = atomic_load_explicit(surprise, memory_order_relaxed);
	if (cell(place) == habit)
		heads.reading = place;
	atomic_store_explicit(surprise, heads.writing % CELLS, memory_order_relaxed);
	gmt_habit_follow(habit);
}
