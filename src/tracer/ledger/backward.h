/* What backward passes do to each site, which tells activations and gradients from the rest: a
 * pass frees the first, and leaves the second behind. Needs the lock. */
#pragma once

#include "model/snapshot.h"

enum gmt_backward_event { GMT_BACKWARD_BEGINS, GMT_BACKWARD_ENDS, GMT_BACKWARD_FAILS };

struct gmt_backward {
	uint64_t ended; /* passes */
	bool is_running;
};
extern struct gmt_backward gmt_backward;

void gmt_backward_note(enum gmt_backward_event event);

/* The number of the pass that is running, or 0. */
static inline uint64_t gmt_backward_pass(void)
{
	return gmt_backward.is_running ? gmt_backward.ended + 1 : 0;
}

/* A site that has not changed since a pass ended still holds what it held then. */
static inline void gmt_backward_catch_up(struct gmt_site *facts)
{
	facts->backward_kept_bytes = gmt_max(facts->backward_kept_bytes, facts->bytes);
}

/* After a free. `peak_pass` is the one during which its GPU's live memory was at its highest. */
static inline void gmt_backward_freed(struct gmt_site *facts, uint64_t bytes, uint64_t peak_pass)
{
	if (!gmt_backward.is_running)
		return;
	facts->backward_freed_bytes += bytes;
	if (peak_pass == gmt_backward_pass())
		facts->peak_passing_bytes = gmt_max(facts->peak_passing_bytes,
						    gmt_excess(facts->peak_bytes, facts->bytes));
}
