/* Each thread records its predictions in a ring, and reads its guesses from an earlier place in it.
 * After a wrong guess it reads on from where the same two predictions in a row last surprised it.
 * That soon puts the two places one pass of the outermost loop apart, and from then on inner loops
 * end as expected too. */
#include "tracer/stacks/prediction.h"

#include <stdatomic.h>

#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/core/thread.h"

enum {
	MAX_PREDICTIONS = 1 << 16,
	RINGS = 16,
	CELLS = 1 << 13,
	CELLS_AHEAD = 16,
	SURPRISE_BITS = 12
};

/* Threads past the number of rings share them, which only makes for worse guesses. */
struct ring {
	const struct gmt_prediction *_Atomic cells[CELLS];
	_Atomic uint16_t surprises[1 << SURPRISE_BITS];
};
static struct ring *rings[RINGS];

static __thread struct {
	const struct gmt_prediction *expected;
	struct ring *ring;
	uint32_t reading;
	uint32_t writing;
} heads __attribute__((tls_model("initial-exec")));

static _Atomic size_t prediction_count;

static inline const struct gmt_prediction *cell(uint32_t place)
{
	return atomic_load_explicit(&heads.ring->cells[place % CELLS], memory_order_acquire);
}

GMT_HOT const struct gmt_prediction *gmt_prediction_expected(void)
{
	return heads.expected;
}

GMT_HOT void gmt_prediction_follow(const struct gmt_prediction *prediction)
{
	atomic_store_explicit(&heads.ring->cells[heads.writing++ % CELLS], prediction,
			      memory_order_release);
	__builtin_prefetch(&heads.ring->cells[(heads.writing + CELLS_AHEAD) % CELLS]);
	__builtin_prefetch(&heads.ring->cells[(heads.reading + CELLS_AHEAD) % CELLS]);
	const struct gmt_prediction *next = heads.expected = cell(++heads.reading);
	if (!next || next == prediction)
		return;
	gmt_prefetch(cell(heads.reading + 1), sizeof(*next));
	gmt_prefetch(next->native, next->native_bytes);
}

static const struct gmt_prediction *intern(const struct gmt_prediction *seen)
{
	uint64_t key = gmt_intern_key(GMT_INTERN_PREDICTION, (uintptr_t)seen->native);
	key = gmt_hash_word(gmt_hash_word(key, seen->language_hash), (uintptr_t)seen->callsite);
	struct gmt_prediction *prediction = gmt_intern_get(key);
	if (prediction || prediction_count >= MAX_PREDICTIONS)
		return prediction;
	gmt_lock();
	prediction = gmt_intern_copy(key, seen, sizeof(*seen));
	prediction_count++;
	gmt_unlock();
	return prediction;
}

static struct ring *take_ring(void)
{
	static size_t given;
	gmt_lock();
	struct ring **place = &rings[given++ % RINGS];
	if (!*place)
		*place = gmt_heap_map(sizeof(**place));
	struct ring *ring = *place;
	gmt_unlock();
	return ring;
}

void gmt_prediction_learn(const struct gmt_prediction *seen)
{
	const struct gmt_prediction *prediction = intern(seen);
	if (!prediction || (!heads.ring && !(heads.ring = take_ring())))
		return;
	uint64_t turn = gmt_hash_word(gmt_hash_word(0, (uintptr_t)cell(heads.writing - 1)),
				      (uintptr_t)prediction);
	_Atomic uint16_t *surprise = &heads.ring->surprises[turn >> (64 - SURPRISE_BITS)];
	uint16_t place = atomic_load_explicit(surprise, memory_order_relaxed);
	if (cell(place) == prediction)
		heads.reading = place;
	atomic_store_explicit(surprise, heads.writing % CELLS, memory_order_relaxed);
	gmt_prediction_follow(prediction);
}
