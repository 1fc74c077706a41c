#include "tracer/stacks/callsite.h"

#include <errno.h>
#include <stdatomic.h>

#include "analysis/common/blame.h"
#include "tracer/core/adapter.h"
#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/lang/languages.h"
#include "tracer/stacks/classify.h"
#include "tracer/stacks/prediction.h"

enum { MAX_CALLSITES = 1 << 17, HANDOVER_SLOTS = 64 };

/* The intern table must not fill up, since notes and the names of libraries need it too. So new
 * stacks stop at one number of entries, and keys at the next. Code that is compiled anew on each
 * pass brings keys for old stacks without end, which must leave room for new stacks. */
enum { INTERNED_FOR_STACKS = 13 << 17, INTERNED_FOR_KEYS = 14 << 17, MAX_KEYS = 1 << 20 };

/* Remembered in place of a call site for a worker's stack, which needs its caller to be complete.
 */
static struct gmt_callsite needs_caller;
static struct gmt_callsite nowhere;
static _Atomic size_t callsite_count;
static _Atomic size_t key_count;

/* Stacks past the limits. */
static struct gmt_frame_record other_frame = { .function = "(other stacks)" };
static struct gmt_node other_node = { .frame = &other_frame };
struct other {
	struct gmt_callsite callsite;
	struct other *next;
};
static struct other *others;

static _Atomic uintptr_t worker_start;
static _Atomic size_t worker_bytes;
static GMT_HOT_DATA struct gmt_callsite *_Atomic callers_by_gpu[HANDOVER_SLOTS];
static struct gmt_callsite *_Atomic latest_caller;

static struct gmt_callsite *callsite_of(struct gmt_node *node, bool *is_new)
{
	*is_new = node && !node->callsite;
	if (*is_new && (node->callsite = gmt_heap_alloc(sizeof(*node->callsite)))) {
		node->callsite->node = node;
		callsite_count++;
	}
	return node ? node->callsite : NULL;
}

struct gmt_callsite *gmt_callsite_without_stack(const char *reason)
{
	bool is_new;
	struct gmt_frame_record frame = { .function = reason };
	struct gmt_callsite *callsite =
		callsite_of(gmt_tree_push(NULL, gmt_frame_intern(&frame)), &is_new);
	return callsite ? callsite : &nowhere;
}

static struct gmt_callsite *intern(const struct gmt_raw_stack *raw, struct gmt_callsite described,
				   const struct gmt_callsite *caller)
{
	if (!gmt_tree_merge(raw, caller ? caller->node : NULL, &described.node))
		return NULL;
	if (described.entry) {
		struct gmt_frame_record frame = { .function = gmt_intern_text(described.entry) };
		described.node = gmt_tree_push(described.node, gmt_frame_intern(&frame));
	}
	bool is_new;
	struct gmt_callsite *callsite = callsite_of(described.node, &is_new);
	if (callsite && is_new) {
		gmt_classify_frames(&described);
		*callsite = described;
	}
	return callsite;
}

/* Who asked still says what the memory is: a pool's segment must not become a leaking buffer. */
static struct gmt_callsite *other_callsite(struct gmt_callsite described)
{
	described.node = &other_node;
	described.tag = NULL;
	for (struct other *other = others; other; other = other->next)
		if (other->callsite.entry == described.entry &&
		    other->callsite.library == described.library &&
		    other->callsite.bypasses_pool == described.bypasses_pool &&
		    other->callsite.adapter == described.adapter)
			return &other->callsite;
	gmt_note_locked("there were too many distinct stacks, so the later ones share one site");
	struct other *other = gmt_heap_alloc(sizeof(*other));
	if (!other)
		return &nowhere;
	*other = (struct other){ described, others };
	others = other;
	return &other->callsite;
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
	uint64_t key = gmt_intern_key(GMT_INTERN_CALLSITE, native_hash);
	return gmt_hash_word(gmt_hash_word(key, language_hash), (uintptr_t)entry);
}

static inline struct gmt_callsite *current_caller(void)
{
	struct gmt_callsite *caller = callers_by_gpu[gmt_thread.last_ordinal % HANDOVER_SLOTS];
	return caller ? caller : latest_caller;
}

static struct gmt_callsite *recall(uint64_t key, const struct gmt_callsite *caller)
{
	struct gmt_callsite *callsite = gmt_intern_get(key);
	return callsite == &needs_caller ? gmt_intern_get(gmt_hash_word(key, (uintptr_t)caller))
					 : callsite;
}

/* Apart from its caller because of its large frame. */
__attribute__((noinline)) static struct gmt_callsite *
capture_slowly(uintptr_t anchor, uint64_t language_hash, const char *entry)
{
	struct gmt_raw_stack raw;
	gmt_native_read(anchor, &raw.native);
	uint64_t key = key_of(raw.native.hash, language_hash, entry);
	const struct gmt_callsite *caller = is_worker(&raw.native) ? current_caller() : NULL;
	struct gmt_callsite *callsite = recall(key, caller);
	if (callsite)
		return callsite;

	raw.anchor = anchor;
	raw.added_count = 0;
	for (size_t i = 0; i < raw.native.depth; i++) {
		raw.modules[i] = gmt_modules_find(raw.native.pcs[i] - 1);
		raw.hidden[i] = false;
	}
	size_t entries = gmt_intern_count();
	bool has_room = callsite_count < MAX_CALLSITES && entries < INTERNED_FOR_STACKS;
	if (has_room)
		gmt_languages_read(&raw);
	struct gmt_tag tag = { 0 };
	struct gmt_callsite described = { .entry = entry, .tag = &tag };
	gmt_classify_native(&described, raw.native.pcs, raw.modules, raw.native.depth);
	if (has_room && described.adapter && described.adapter->describe && !described.entry)
		described.adapter->describe(&tag);
	gmt_lock();
	callsite = has_room ? intern(&raw, described, caller) : NULL;
	if (!callsite)
		callsite = other_callsite(described);
	if (key_count < MAX_KEYS && entries < INTERNED_FOR_KEYS) {
		if (caller && !gmt_intern_get(key))
			key_count += gmt_intern_put(key, &needs_caller);
		key_count += gmt_intern_put(caller ? gmt_hash_word(key, (uintptr_t)caller) : key,
					    callsite);
	}
	gmt_unlock();
	return callsite;
}

/* `native` may be NULL. */
GMT_NOINLINE static struct gmt_callsite *look_up(uintptr_t anchor,
						 const struct gmt_known_stack *native,
						 uint64_t language_hash, const char *entry)
{
	int saved_errno = errno;
	struct gmt_prediction seen = { .native = native ? native : gmt_native_recognise(anchor),
				       .language_hash = language_hash,
				       .entry = entry };
	if (seen.native) {
		const struct gmt_callsite *caller = current_caller();
		uint64_t key = key_of(seen.native->hash, language_hash, entry);
		seen.native_bytes = gmt_native_bytes(seen.native->depth);
		seen.caller = gmt_intern_get(key) == &needs_caller ? caller : NULL;
		seen.callsite = recall(key, caller);
	}
	if (seen.callsite)
		gmt_prediction_learn(&seen);
	else
		seen.callsite = capture_slowly(anchor, language_hash, entry);
	errno = saved_errno;
	return seen.callsite;
}

GMT_HOT __attribute__((noinline)) struct gmt_callsite *gmt_callsite_capture(const char *entry)
{
	uintptr_t anchor = GMT_ANCHOR();
	const struct gmt_prediction *prediction = gmt_prediction_expected();
	const struct gmt_known_stack *native =
		prediction && gmt_native_matches(anchor, prediction->native) ? prediction->native
									     : NULL;
	gmt_language_stack = native;
	uint64_t language_hash = atomic_load(&gmt_languages_hash)();
	if (native && prediction->language_hash == language_hash && prediction->entry == entry &&
	    (!prediction->caller || prediction->caller == current_caller())) {
		gmt_prediction_follow(prediction);
		return prediction->callsite;
	}
	struct gmt_callsite *callsite = look_up(anchor, native, language_hash, entry);
	/* A tail call would pull the anchor's frame away. */
	__asm__ volatile("" : "+r"(callsite));
	return callsite;
}

const struct gmt_node *gmt_callsite_users_line(const struct gmt_callsite *callsite)
{
	const struct gmt_node *node = callsite->node;
	while (node && (!node->frame->file || gmt_blame_is_installed(node->frame->file)))
		node = node->caller;
	return node;
}

void gmt_callsite_set_worker(uintptr_t start, size_t bytes)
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

bool gmt_callsite_hand_over(void)
{
	/* A nested backward pass is run by the worker itself, and its stack shows that already. */
	if (on_worker())
		return false;
	gmt_thread.hands_over = true;
	struct gmt_callsite *callsite = gmt_callsite_capture(NULL);
	gmt_thread.hands_over = false;
	callers_by_gpu[gmt_thread.last_ordinal % HANDOVER_SLOTS] = callsite;
	latest_caller = callsite;
	return true;
}
