/* What the Python module asks of the library, through ctypes; python/gpumemtrace/_library.py has
 * the same declarations. Any thread may call these, but not with the GIL held.
 *
 * Only live memory counts here, and not what first_use.h describes. */
#pragma once

#include "tracer/core/thread.h"

struct gmt_api_block {
	uint64_t key; /* its address, or its handle */
	uint64_t bytes;
	uint64_t period;
};

/* The blocks that one line of the user's allocated. Text is valid during the callback. */
struct gmt_api_row {
	uint64_t bytes;
	uint64_t count;
	const char *what;
	const char *place;
	const char *file; /* may be NULL, as may the last two */
	uint64_t line;
	const char *held_by;
	const char *fix;
};

typedef void gmt_api_visitor(const struct gmt_api_row *row);

/* Begins a period, and returns its number. A block belongs to the one that it was allocated in. */
GMT_EXPORT uint32_t gpumemtrace_period_v1(void);

/* Goes up with each allocation, launch and wait. */
GMT_EXPORT uint64_t gpumemtrace_events_v1(void);

/* How many blocks of this period and later ones are live. Gives the first `room` of them. */
GMT_EXPORT size_t gpumemtrace_blocks_v1(uint32_t since, struct gmt_api_block *blocks, size_t room);

/* Visits a row for each line that made those of `blocks` that are still live and not suppressed.
 * Returns NULL, or why it failed. */
GMT_EXPORT const char *gpumemtrace_explain_v1(const struct gmt_api_block *blocks, size_t count,
					      gmt_api_visitor *visit);

/* While this is on, allocations and frees on all GPUs move one level. */
GMT_EXPORT void gpumemtrace_peak_follow_v1(bool on);

/* Returns the level's highest, and puts both back to 0. If it is above `limit`, visits a row for
 * the allocation that reached it. */
GMT_EXPORT uint64_t gpumemtrace_peak_take_v1(uint64_t limit, gmt_api_visitor *visit);

/* Reads a size as the options do. Returns NULL, or what is wrong with it. */
GMT_EXPORT const char *gpumemtrace_size_v1(const char *text, uint64_t *bytes);

/* Writes one as reports do. */
GMT_EXPORT void gpumemtrace_size_text_v1(uint64_t bytes, char *text, size_t room);

/* The path of the command that belongs with this library, or NULL. */
GMT_EXPORT const char *gpumemtrace_command_v1(void);
