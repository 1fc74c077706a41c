/* One walk up a stack, as the two unwinders see it. */
#pragma once

#include "tracer/unwind/unwind.h"

struct gmt_walk {
	uintptr_t above;
	struct gmt_return *returns;
	size_t count;
	size_t max;
	size_t skipped;
};

/* Returns whether to go on. */
static inline bool gmt_walk_visit(struct gmt_walk *walk, uintptr_t pc, uintptr_t sp)
{
	enum { MAX_OWN_FRAMES = 16 };
	if (!walk->count && sp <= walk->above)
		return ++walk->skipped < MAX_OWN_FRAMES;
	if (pc)
		walk->returns[walk->count++] = (struct gmt_return){ pc, sp };
	return pc && walk->count < walk->max;
}

/* False if there is no libunwind. Once, before any walk. */
bool gmt_libunwind_load(void);
void gmt_libunwind_walk(struct gmt_walk *walk);
