/* Turns R's chain of contexts into frames.
 *
 * A frame has a file and a line if R kept its source. Otherwise its line is 0, and its file is
 * "<package NAME>" or, in the user's own code, the call that it is making: "<torch_randn(n, 3)>".
 * A method of one of torch's modules or optimizers gets a second frame, which says what it is.
 */
#pragma once

#include "tracer/lang/r_calls.h"

#define GMT_R_TORCH_FILE "<package torch>"

/* False if R lacks something. `minor` is that of a 4.x version whose layout is known. */
bool gmt_r_frames_init(int minor);

struct gmt_r_frame {
	struct gmt_r_line function;
	struct gmt_r_line file;
	uint32_t line;
	bool lacks_source; /* and is the user's own */
};

/* Innermost first. Takes no lock. */
void gmt_r_frames_visit(struct gmt_r_reader *reader,
			void (*visit)(const struct gmt_r_frame *frame, void *data), void *data);

/* Whether R's thread, which is the caller, is inside gc(full = TRUE). */
bool gmt_r_frames_in_full_gc(void);

/* For a reader on another thread: the innermost context, whose first word leads to the next, and
 * the offsets of what each keeps alive. */
uintptr_t gmt_r_frames_innermost(void);
extern struct gmt_r_context_layout {
	size_t arguments;
	size_t environment;
	size_t operands; /* where the top of bytecode's stack was as it began */
} gmt_r_context_layout;
