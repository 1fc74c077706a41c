/* The state of a GPU at the moment when a request ran out of memory, taken while the caller waits.
 */
#pragma once

#include "tracer/dump/dump.h"

/* Whether a failure has asked for it. */
bool gmt_oom_is_waiting(void);

/* Keeps it with each of those, as this dump has it. Later dumps include it. */
void gmt_oom_record_state(const struct gmt_dump *dump);

/* A thread that waits at a failure and does not hold the GIL. */
struct gmt_failing {
	uint64_t thread;	      /* 0 if there is none */
	struct gmt_pool_record *pool; /* that refused it, or NULL */
};
struct gmt_failing gmt_oom_failing(void);

/* Adds what the census found to that thread's failure, and to the dump's copy. Its text must last.
 */
void gmt_oom_record_step(struct gmt_dump *dump, uint64_t thread, const struct gmt_step *step);
