#include "tracer/stacks/origin.h"

#include <stdatomic.h>

#include "tracer/core/heap.h"
#include "tracer/core/memo.h"
#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/stacks/classify.h"
#include "tracer/stacks/native.h"
#include "tracer/stacks/python.h"

enum { MAX_ORIGINS = 1 << 17, HANDOVER_SLOTS = 64 };

/* Remembered in place of an origin for a worker's stack, which needs its caller to be complete. */
static struct gmt_origin needs_caller;
static struct gmt_origin nowhere;
static size_t origin_count;

static _Atomic uintptr_t worker_start;
static _Atomic size_t worker_bytes;
static struct gmt_origin *_Atomic callers_by_gpu[HANDOVER_SLOTS];
static struct gmt_origin *_Atomic latest_caller;

struct merge {
	struct gmt_native_stack native;
	struct gmt_loaded *modules[GMT_MAX_NATIVE_DEPTH];
	struct gmt_python_frame python[GMT_MAX_PYTHON_DEPTH];
	size_t python_depth;
	size_t python_taken;
	struct gmt_tree_frame *frames[1 + GMT_MAX_NATIVE_DEPTH + GMT_MAX_PYTHON_DEPTH];
	size_t depth;
};

static void take_python_frames(struct merge *merge, bool all)
{
	while (merge->python_taken < merge->python_depth) {
		const struct gmt_python_frame *next = &merge->python[merge->python_taken++];
		merge->frames[merge->depth++] = next->frame;
		if (next->is_entry && !all)
			return;
	}
}

/* Each native frame of the evaluation loop gives way to the Python frames that it is running. The
 * interpreter's other frames are left out: they vary as it specialises code, and would split one
 * line into many sites. So are the driver's, for which the name of the call stands. */
static void merge_frames(struct merge *merge)
{
	size_t last_loop = merge->native.depth;
	for (size_t i = 0; i < merge->native.depth; i++)
		if (gmt_python_is_evaluation_loop(merge->native.pcs[i]))
			last_loop = i;

	for (size_t i = 0; i < merge->native.depth; i++) {
		uintptr_t pc = merge->native.pcs[i];
		struct gmt_loaded *module = merge->modules[i];
		enum gmt_role role = module ? module->role : GMT_ROLE_OTHER;
		struct gmt_tree_frame frame = { .function = "(generated code)" };
		if (gmt_python_is_evaluation_loop(pc) && merge->python_depth) {
			take_python_frames(merge, i == last_loop);
		} else if (role != GMT_ROLE_TRACER && role != GMT_ROLE_DRIVER &&
			   (role != GMT_ROLE_INTERPRETER || !merge->python_depth)) {
			if (module)
				frame = (struct gmt_tree_frame){ .module = module,
								 .offset = pc - module->bias };
			merge->frames[merge->depth++] = gmt_tree_intern(&frame);
		}
	}
	take_python_frames(merge, true);
}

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

static struct gmt_origin *intern(struct merge *merge, const char *entry,
				 const struct gmt_origin *caller)
{
	if (origin_count >= MAX_ORIGINS)
		return NULL;
	struct gmt_origin described = { .entry = entry };
	gmt_classify_native(&described, merge->native.pcs, merge->modules, merge->native.depth);
	if (described.entry) {
		struct gmt_tree_frame frame = { .function = gmt_memo_text(described.entry) };
		merge->frames[merge->depth++] = gmt_tree_intern(&frame);
	}
	merge->python_depth = gmt_python_read(merge->python);
	merge_frames(merge);

	described.node = caller ? caller->node : NULL;
	for (size_t i = merge->depth; i-- > 0;)
		if (!(described.node = gmt_tree_push(described.node, merge->frames[i])))
			return NULL;
	bool is_new;
	struct gmt_origin *origin = origin_of(described.node, &is_new);
	if (origin && is_new) {
		gmt_classify_piece(&described);
		*origin = described;
	}
	return origin;
}

static bool is_worker(const struct gmt_native_stack *native)
{
	for (size_t i = 0; i < native->depth; i++)
		if (native->pcs[i] - worker_start < worker_bytes)
			return true;
	return false;
}

static uint64_t key_of(uint64_t native_hash, uint64_t python_hash, const char *entry)
{
	uint64_t key = gmt_memo_key(GMT_MEMO_ORIGIN, native_hash);
	return gmt_hash_word(gmt_hash_word(key, python_hash), (uintptr_t)entry);
}

static struct gmt_origin *current_caller(void)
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
capture_slowly(uintptr_t anchor, uint64_t python_hash, const char *entry)
{
	struct merge merge;
	merge.depth = 0;
	merge.python_taken = 0;
	gmt_native_read(anchor, &merge.native);
	uint64_t key = key_of(merge.native.hash, python_hash, entry);
	const struct gmt_origin *caller = is_worker(&merge.native) ? current_caller() : NULL;
	struct gmt_origin *origin = recall(key, caller);
	if (origin)
		return origin;

	for (size_t i = 0; i < merge.native.depth; i++)
		merge.modules[i] = gmt_modules_find(merge.native.pcs[i] - 1);
	gmt_lock();
	origin = intern(&merge, entry, caller);
	if (!origin) {
		gmt_note_locked(
			"there were too many distinct stacks, so the later ones share one site");
		origin = gmt_origin_without_stack("(other stacks)");
	}
	if (caller && !gmt_memo_get(key))
		gmt_memo_put(key, &needs_caller);
	gmt_memo_put(caller ? gmt_hash_word(key, (uintptr_t)caller) : key, origin);
	gmt_unlock();
	return origin;
}

__attribute__((noinline)) struct gmt_origin *gmt_origin_capture(const char *entry)
{
	uintptr_t anchor = GMT_ANCHOR();
	uint64_t python_hash = gmt_python_hash();
	uint64_t native_hash = gmt_native_recognise(anchor);
	struct gmt_origin *origin =
		native_hash ? recall(key_of(native_hash, python_hash, entry), current_caller())
			    : NULL;
	if (!origin)
		origin = capture_slowly(anchor, python_hash, entry);
	/* A tail call would pull the anchor's frame away. */
	__asm__ volatile("" : "+r"(origin));
	return origin;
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
	struct gmt_origin *origin = gmt_origin_capture(NULL);
	callers_by_gpu[gmt_thread.last_ordinal % HANDOVER_SLOTS] = origin;
	latest_caller = origin;
}
