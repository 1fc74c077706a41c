/* Interned frames, and a stack as it is read: native frames, and those that languages add. */
#pragma once

#include "tracer/loader/modules.h"
#include "tracer/unwind/native.h"

enum { GMT_MAX_LANGUAGE_DEPTH = 200 };

/* Native if it has a module; otherwise text from gmt_intern_text(). */
struct gmt_frame_record {
	struct gmt_module_record *module;
	uint64_t offset;
	const char *function;
	const char *file;
	uint32_t line;

	uint32_t export_serial;
	uint32_t export_index;
};

/* Needs the lock. NULL if there is no room. */
struct gmt_frame_record *gmt_frame_intern(const struct gmt_frame_record *frame);

struct gmt_raw_stack {
	uintptr_t anchor;
	struct gmt_native_stack native;
	struct gmt_module_record *modules[GMT_MAX_NATIVE_DEPTH];
	bool hidden[GMT_MAX_NATIVE_DEPTH]; /* stood in for by language frames, or of no interest */

	size_t added_count;
	struct gmt_added_frame {
		struct gmt_frame_record *frame;
		size_t position;
	} added[GMT_MAX_LANGUAGE_DEPTH];
};

/* Interns a language frame. Takes the lock. NULL if there is no room. */
struct gmt_frame_record *gmt_frame_of_language(const char *function, const char *file,
					       uint32_t line);

/* Adds a frame just inside the native one at `position`, which is the native depth for outside
 * them all. At one position, frames are added innermost first. The outermost may not fit. */
void gmt_raw_stack_add(struct gmt_raw_stack *raw, size_t position, struct gmt_frame_record *frame);
