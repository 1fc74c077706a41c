#include "tracer/unwind/frame_pointers.h"

#include "tracer/core/probe.h"
#include "tracer/core/thread.h"

enum { MAX_FRAME_BYTES = 1 << 20, FRAME_ALIGNMENT = 16 };

struct record {
	uintptr_t previous;
	uintptr_t pc;
};

/* Where code keeps none, the register may hold anything. */
GMT_UNSANITIZED void gmt_frame_pointers_walk(struct gmt_walk *walk, uintptr_t pointer)
{
	while (walk->count && walk->count < walk->max && pointer % FRAME_ALIGNMENT == 0 &&
	       pointer - walk->returns[walk->count - 1].sp < MAX_FRAME_BYTES &&
	       gmt_probe_readable((const void *)pointer, sizeof(struct record))) {
		const struct record *record = (const struct record *)pointer;
		if (!gmt_probe_readable((const void *)record->pc, 1) ||
		    !gmt_walk_visit(walk, record->pc, pointer + sizeof(*record)))
			return;
		pointer = record->previous;
	}
}
