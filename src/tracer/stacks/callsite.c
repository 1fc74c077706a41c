#include "tracer/stacks/callsite.h"

#include <errno.h>
#include <stdatomic.h>

#include "analysis/common/blame.h"
#include "tracer/core/heap.h"
#include "tracer/core/hot.h"
#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/lang/language.h"
#include "tracer/stacks/classify.h"
#include "tracer/stacks/prediction.h"

enum { MAX_ORIGINS = 1 << 17, HANDOVER_SLOTS = 64 };

/* The memo must not fill up, since notes and the names of libraries need it too. So new stacks stop
 * at one number of entries, and keys at the next. Code that is compiled anew on each pass brings
 * keys for old stacks without end, which must leave room for new stacks. */
enum { MEMO_FOR_STACKS = 13 << 17, MEMO_FOR_KEYS = 14 << 17, MAX_KEYS = 1 << 20 };

/* Remembered in place of an origin for a worker's stack, which needs its caller to be complete. */
static struct gmt_origin needs_caller;
static struct gmt_origin nowhere;
static _Atomic size_t origin_count;
static _Atomic size_t key_count;

/* Stacks past the limits. */
static struct gmt_tree_frame other_frame = { .function = "(other stacks)" };
static struct gmt_node other_node = { .frame = &other_frame };
struct other {
	struct gmt_origin origin;
	struct other *next;
};
static struct other *others;

static _Atomic uintptr_t worker_start;
static _Atomic size_t worker_bytes;
static GMT_HOT_DATA struct gmt_origin *_Atomic callers_by_gpu[HANDOVER_SLOTS];
static struct gmt_origin *_Atomic latest_caller;

static struct gmt_origin *origin_of(struct gmt_node *node, bool *is_new)
{
	*is_new = node && !node->origin;
	if (*is_new && (node->origin = gmt_heap_alloc(sizeof(*node->origin)))) {
		node->origin->node = node;
		origin_count++;
	}
	return node ? node->origin : NULL;
}

struct gmt_origin *gmt_origin_without_stack(const char *reason)
{
	bool is_new;
	struct gmt_tree_frame frame = { .function = reason };
	struct gmt_origin *origin =
		origin_of(gmt_tree_push(NULL, gmt_tree_intern(&frame)), &is_new);
	return origin ? origin : &nowhere;
}

static struct gmt_origin *intern(const struct gmt_draft *draft, const char *entry,
				 const struct gmt_origin *caller)
{
	struct gmt_origin described = { .entry = entry };
	gmt_classify_native(&described, draft->native.pcs, draft->modules, draft->native.depth);
	if (!gmt_draft_intern(draft, caller ? caller->node : NULL, &described.node))
		return NULL;
	if (described.entry) {
		struct gmt_tree_frame frame = { .function = gmt_memo_text(described.entry) };
		described.node = gmt_tree_push(described.node, gmt_tree_intern(&frame));
	}
	bool is_new;
	struct gmt_origin *origin = origin_of(described.node, &is_new);
	if (origin && is_new) {
		gmt_classify_piece(&described);
		*origin = described;
	}
	return origin;
}

/* Who asked still says what the memory is: a pool's segment must not become a leaking buffer. */
static struct gmt_origin *other_origin(const struct gmt_draft *draft, const char *entry)
{
	struct gmt_origin described = { .node = &other_node, .entry = entry };
	gmt_classify_native(&described, draft->native.pcs, draft->modules, draft->native.depth);
	for (struct other *other = others; other; other = other->next)
		if (other->origin.entry == described.entry &&
		    other->origin.library == described.library &&
		    other->origin.adapter == described.adapter)
			return &other->origin;
	gmt_note_locked("there were too many distinct stacks, so the later ones share one site");
	struct other *other = gmt_heap_alloc(sizeof(*other));
	if (!other)
		return &nowhere;
	*other = (struct other){ described, others };
	others = other;
	return &other->origin;
}

static bool is_worker(const struct gmt_native_stack *native)
{
	for (size_t i = 0; i < native->depth; i++)
		if (native->pcs[i] - worker_start < worker_bytes)
			return true;
	return false;
}

static uint64_t key_of(uint64_t native_hash, uint64_t language_hash, const char *entry)
{
	uint64_t key = gmt_memo_key(GMT_MEMO_ORIGIN, native_hash);
	return gmt_hash_word(gmt_hash_word(key, language_hash), (uintptr_t)entry);
}

static inline struct gmt_origin *current_caller(void)
{
	struct gmt_origin *caller = callers_by_gpu[gmt_thread.last_ordinal % HANDOVER_SLOTS];
	return caller ? caller : latest_caller;
}

static struct gmt_origin *recall(uint64_t key, const struct gmt_origin *caller)
{
	struct gmt_origin *origin = gmt_memo_get(key);
	return origin == &needs_caller ? gmt_memo_get(gmt_hash_word(key, (uintptr_t)caller))
				       : origin;
}

/* Apart from its caller because of its large frame. */
__attribute__((noinline)) static struct gmt_origin *
capture_slowly(uintptr_t anchor, uint64_t language_hash, const char *entry)
{
	struct gmt_draft draft;
	gmt_native_read(anchor, &draft.native);
	uint64_t key = key_of(draft.native.hash, language_hash, entry);
	const struct gmt_origin *caller = is_worker(&draft.native) ? current_caller() : NULL;
	struct gmt_origin *origin = recall(key, caller);
	if (origin)
		return origin;

	draft.anchor = anchor;
	draft.added_count = 0;
	for (size_t i = 0; i < draft.native.depth; i++) {
		draft.modules[i] = gmt_modules_find(draft.native.pcs[i] - 1);
		draft.hidden[i] = false;
	}
	size_t entries = gmt_tree_entries() + key_count;
	bool has_room = origin_count < MAX_ORIGINS && entries < MEMO_FOR_STACKS;
	if (has_room)
		gmt_languages_read(&draft);
	gmt_lock();
	origin = has_room ? intern(&draft, entry, caller) : NULL;
	if (!origin)
		origin = other_origin(&draft, entry);
	if (key_count < MAX_KEYS && entries < MEMO_FOR_KEYS) {
		if (caller && !gmt_memo_get(key))
			key_count += gmt_memo_put(key, &needs_caller);
		key_count +=
			gmt_memo_put(caller ? gmt_hash_word(key, (uintptr_t)caller) : key, origin);
	}
	gmt_unlock();
	return origin;
}

GMT_ASIDE static struct gmt_origin *look_up(uintptr_t anchor, uint64_t language_hash,
					    const char *entry)
{
	int saved_errno = errno;
	struct gmt_habit seen = { .native = gmt_native_recognise(anchor),
				  .language_hash = language_hash,
				  .entry = entry };
	if (seen.native) {
		const struct gmt_origin *caller = current_caller();
		uint64_t key = key_of(seen.native->hash, language_hash, entry);
		seen.native_bytes = gmt_native_bytes(seen.native->depth);
		seen.caller = gmt_memo_get(key) == &needs_caller ? caller : NULL;
		seen.origin = recall(key, caller);
	}
	if (seen.origin)
		gmt_habit_learn(&seen);
	else
		seen.origin = capture_slowly(anchor, language_hash, entry);
	errno = saved_errno;
	return seen.origin;
}

GMT_HOT __attribute__((noinline)) struct gmt_origin *gmt_origin_capture(const char *entry)
{
	uintptr_t anchor = GMT_ANCHOR();
	uint64_t language_hash = gmt_languages_hash();
	const struct gmt_habit *habit = gmt_habit_expected();
	if (habit && habit->language_hash == language_hash && habit->entry == entry &&
	    (!habit->caller || habit->caller == current_caller()) &&
	    gmt_native_matches(anchor, habit->native)) {
		gmt_habit_follow(habit);
		return habit->origin;
	}
	struct gmt_origin *origin = look_up(anchor, language_hash, entry);
	/* A tail call would pull the anchor's frame away. */
	__asm__ volatile("" : "+r"(origin));
	return origin;
}

const struct gmt_node *gmt_origin_users_line(const struct gmt_origin *origin)
{
	const struct gmt_node *node = origin->node;
	while (node && (!node->frame->file || gmt_blame_is_installed(node->frame->file)))
		node = node->caller;
	return node;
}

void gmt_origin_set_worker(uintptr_t start, size_t bytes)
{
	worker_start = start;
	worker_bytes = bytes;
}

__attribute__((noinline)) static bool on_worker(void)
{
	struct gmt_native_stack native;
	gmt_native_read(GMT_ANCHOR(), &native);
	return is_worker(&native);
}

void gmt_origin_hand_over(void)
{
	/* A nested backward pass is run by the worker itself, and its stack shows that already. */
	if (on_worker())
		return;
	gmt_thread.hands_over = true;
	struct gmt_origin *origin = gmt_origin_capture(NULL);
	gmt_thread.hands_over = false;
	callers_by_gpu[gmt_thread.last_ordinal % HANDOVER_SLOTS] = origin;
	latest_caller = origin;
}
