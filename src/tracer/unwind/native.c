#include "tracer/unwind/native.h"

#include "base/arena.h"
#include "tracer/core/intern.h"
#include "tracer/core/thread.h"
#include "tracer/loader/modules.h"
#include "tracer/unwind/unwind.h"

enum { MAX_KNOWN_BYTES = 16 << 20 };

/* One word for each frame: the return address, and above it the frame's size in words. */
#ifdef __aarch64__
enum { PC_BITS = 48 };
#else
enum { PC_BITS = 47 };
#endif
enum { MAX_FRAME_WORDS = (1 << (64 - PC_BITS)) - 1 };
#define GENERATION_SPREAD UINT64_C(0xD6E8FEB86659FD93)
#define PC_MASK ((UINT64_C(1) << PC_BITS) - 1)

/* Side by side, so that they share a few pages. */
static struct gmt_arena known_stacks;
static size_t known_bytes;

/* A thread's stack lies at a fixed distance from its thread-local storage. */
static inline uint64_t root_of(uintptr_t anchor)
{
	return anchor - (uintptr_t)&gmt_thread + gmt_modules_generation() * GENERATION_SPREAD;
}

struct comparison {
	const uintptr_t *matched;
	size_t level;
	uintptr_t value; /* of the first slot that differs */
};

/* Slots are read strictly from the inside out. One is read only when all before it have matched,
 * which proves that it lies within this thread's stack. */
GMT_UNSANITIZED static inline bool compare_on(struct comparison *so_far,
					      const struct gmt_known_stack *known)
{
	for (; so_far->level < known->depth; so_far->level++) {
		const uintptr_t *slot = so_far->matched + (known->slots[so_far->level] >> PC_BITS);
		so_far->value = *slot;
		if (so_far->value != (known->slots[so_far->level] & PC_MASK))
			break;
		so_far->matched = slot;
	}
	return so_far->level == known->depth;
}

/* Returns the match, or else NULL and the key under which this stack belongs. */
GMT_UNSANITIZED static const struct gmt_known_stack *search(uintptr_t anchor, uint64_t *key)
{
	struct comparison so_far = { .matched = (const uintptr_t *)anchor };
	*key = gmt_intern_key(GMT_INTERN_NATIVE_STACK, root_of(anchor));
	for (const struct gmt_known_stack *known; (known = gmt_intern_get(*key));) {
		if (compare_on(&so_far, known))
			return known;
		*key = gmt_hash_word(gmt_hash_word(*key, so_far.level), so_far.value);
	}
	return NULL;
}

const struct gmt_known_stack *gmt_native_recognise(uintptr_t anchor)
{
	uint64_t key;
	return search(anchor, &key);
}

GMT_HOT GMT_UNSANITIZED bool gmt_native_matches(uintptr_t anchor,
						const struct gmt_known_stack *known)
{
	if (known->root != root_of(anchor))
		return false;
	const uintptr_t *slot = (const uintptr_t *)anchor;
#pragma GCC unroll 4
	for (size_t i = 0; i < known->depth; i++) {
		slot += known->slots[i] >> PC_BITS;
		if (*slot != (known->slots[i] & PC_MASK))
			return false;
	}
	return true;
}

bool gmt_native_passes_through(const struct gmt_known_stack *known, uintptr_t start, size_t bytes)
{
	for (size_t i = 0; i < known->depth; i++)
		if (gmt_native_returns_into(known->slots[i] & PC_MASK, start, bytes))
			return true;
	return false;
}

size_t gmt_native_span_bytes(const struct gmt_known_stack *known)
{
	size_t words = 0;
	for (size_t i = 0; i < known->depth; i++)
		words += known->slots[i] >> PC_BITS;
	return words * sizeof(uintptr_t);
}

/* Where a return address should lie, given the slot before it or else the anchor. */
GMT_UNSANITIZED static uintptr_t slot_of(const struct gmt_return *found, uintptr_t below,
					 bool is_first)
{
#ifdef __aarch64__
	/* Somewhere in the callee's frame is a pair: its caller's pair's address, then this. */
	uintptr_t pair = is_first ? below : ((const uintptr_t *)below)[-1];
	return pair < found->sp - sizeof(uintptr_t) ? pair + sizeof(uintptr_t) : 0;
#else
	(void)below;
	(void)is_first;
	return found->sp - sizeof(uintptr_t);
#endif
}

/* False for a stack that does not keep to the rule, such as one with a signal frame. */
GMT_UNSANITIZED static bool is_regular(uintptr_t anchor, const struct gmt_return *returns,
				       size_t depth)
{
	uintptr_t below = anchor;
	for (size_t i = 0; i < depth; i++) {
		uintptr_t slot = slot_of(&returns[i], below, i == 0);
		if (slot <= below || slot % sizeof(uintptr_t) || returns[i].pc > PC_MASK ||
		    (slot - below) / sizeof(uintptr_t) > MAX_FRAME_WORDS ||
		    *(const uintptr_t *)slot != returns[i].pc)
			return false;
		below = slot;
	}
	return depth > 0;
}

static void remember(uint64_t key, uint64_t root, uintptr_t anchor,
		     const struct gmt_return *returns, const struct gmt_native_stack *stack)
{
	size_t bytes = gmt_native_bytes(stack->depth);
	gmt_lock();
	bool wanted = known_bytes < MAX_KNOWN_BYTES && !gmt_intern_get(key);
	struct gmt_known_stack *known = wanted ? gmt_arena_alloc(&known_stacks, 1, bytes) : NULL;
	if (known) {
		*known = (struct gmt_known_stack){ .hash = stack->hash,
						   .root = root,
						   .depth = stack->depth };
		uintptr_t below = anchor;
		for (size_t i = 0; i < stack->depth; i++) {
			uintptr_t slot = slot_of(&returns[i], below, i == 0);
			known->slots[i] =
				(slot - below) / sizeof(uintptr_t) << PC_BITS | returns[i].pc;
			below = slot;
		}
		known_bytes += bytes;
		gmt_intern_put(key, known);
	}
	gmt_unlock();
}

void gmt_native_read(uintptr_t anchor, struct gmt_native_stack *stack)
{
	uint64_t key;
	uint64_t root = root_of(anchor);
	const struct gmt_known_stack *known = search(anchor, &key);
	if (known) {
		stack->hash = known->hash;
		stack->depth = known->depth;
		for (size_t i = 0; i < known->depth; i++)
			stack->pcs[i] = known->slots[i] & PC_MASK;
		return;
	}

	struct gmt_return returns[GMT_MAX_NATIVE_DEPTH];
	stack->hash = gmt_intern_key(GMT_INTERN_NATIVE_STACK, gmt_modules_generation());
	stack->depth = gmt_unwind(anchor, returns, GMT_MAX_NATIVE_DEPTH);
	for (size_t i = 0; i < stack->depth; i++) {
		stack->pcs[i] = returns[i].pc;
		stack->hash = gmt_hash_word(stack->hash, returns[i].pc);
	}
	stack->hash |= 1;
	if (is_regular(anchor, returns, stack->depth))
		remember(key, root, anchor, returns, stack);
}
