/* Native stacks, unwound once and recognised afterwards.
 *
 * A return address fixes the size of its frame, and so where the next return address lies. If the
 * slots of a known stack hold the same values again, it is the same stack. Checking them takes a
 * few dozen loads. Known stacks form a radix tree that branches at the first slot that differs. */
#pragma once

#include "base/util.h"

enum { GMT_MAX_NATIVE_DEPTH = 256 };

struct gmt_native_stack {
	uint64_t hash;
	size_t depth;
	uintptr_t pcs[GMT_MAX_NATIVE_DEPTH];
};

/* Slots are counted from the frame of the function that evaluates this. */
#define GMT_ANCHOR() ((uintptr_t)__builtin_frame_address(0))

/* It is never freed, and only its note changes. */
struct gmt_known_stack {
	uint64_t hash;
	uint64_t root; /* where its anchor lay, and which libraries were loaded */
	size_t depth;
	_Atomic uint64_t note; /* what a language's reader has learnt of it, or 0 */
	uint64_t slots[];
};

static inline size_t gmt_native_bytes(size_t depth)
{
	return sizeof(struct gmt_known_stack) + depth * sizeof(uint64_t);
}

/* The stack above the anchor if it is a known one, or else NULL. These two take no lock. */
const struct gmt_known_stack *gmt_native_recognise(uintptr_t anchor);
bool gmt_native_matches(uintptr_t anchor, const struct gmt_known_stack *known);

static inline bool gmt_native_returns_into(uintptr_t pc, uintptr_t start, size_t bytes)
{
	return pc - 1 - start < bytes;
}

/* Whether any of its frames returns into this code. */
bool gmt_native_passes_through(const struct gmt_known_stack *known, uintptr_t start, size_t bytes);

static inline void gmt_native_set_note(const struct gmt_known_stack *known, uint64_t note)
{
	((struct gmt_known_stack *)known)->note = note;
}

/* How far above the anchor its outermost return address lies. */
size_t gmt_native_span_bytes(const struct gmt_known_stack *known);

/* The stack above the anchor, which is known from then on if there is room. */
void gmt_native_read(uintptr_t anchor, struct gmt_native_stack *stack);
