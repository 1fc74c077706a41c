#include "tracer/stacks/habit.h"

#include <stdatomic.h>

#include "tracer/core/heap.h"
#include "tracer/core/memo.h"
#include "tracer/core/thread.h"

enum { MAX_HABITS = 1 << 16, LINE_BYTES = 64 };
/* How much of each to fetch. */
enum { RECORD_BYTES = 128, STACK_BYTES = 384, ACCOUNT_BYTES = 384 };

static __thread struct gmt_habit *latest __attribute__((tls_model("initial-exec")));
static _Atomic size_t habit_count;

static void prefetch(const void *start, size_t bytes)
{
	for (size_t offset = 0; start && offset < bytes; offset += LINE_BYTES)
		__builtin_prefetch((const char *)start + offset);
}

static void arrive(struct gmt_habit *habit)
{
	const void *account = atomic_load_explicit(&habit->origin->accounts, memory_order_relaxed);
	if (atomic_load_explicit(&habit->account, memory_order_relaxed) != account)
		atomic_store_explicit(&habit->account, account, memory_order_relaxed);
	latest = habit;

	const struct gmt_habit *next = atomic_load_explicit(&habit->next, memory_order_acquire);
	if (!next)
		return;
	prefetch(atomic_load_explicit(&next->next, memory_order_relaxed), RECORD_BYTES);
	prefetch(next->origin, RECORD_BYTES);
	prefetch(next->native, STACK_BYTES);
	prefetch(atomic_load_explicit(&next->account, memory_order_relaxed), ACCOUNT_BYTES);
}

struct gmt_origin *gmt_habit_follow(uintptr_t anchor, const struct gmt_habit *seen,
				    const struct gmt_origin *caller)
{
	struct gmt_habit *next =
		latest ? atomic_load_explicit(&latest->next, memory_order_acquire) : NULL;
	if (!next || next->language_hash != seen->language_hash || next->entry != seen->entry ||
	    (next->caller && next->caller != caller) || !gmt_native_matches(anchor, next->native))
		return NULL;
	arrive(next);
	return next->origin;
}

static struct gmt_habit *intern(const struct gmt_habit *seen)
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

void gmt_habit_learn(const struct gmt_habit *seen)
{
	struct gmt_habit *habit = intern(seen);
	if (habit && latest)
		atomic_store_explicit(&latest->next, habit, memory_order_release);
	if (habit)
		arrive(habit);
}
