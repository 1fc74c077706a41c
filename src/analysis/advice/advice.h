/* What to change after running out of memory. Each piece follows from a cause that the failure
 * shows, and tests/gpu/test_advice.py or tests/integration/test_llama.py follows each. */
#pragma once

#include "analysis/advice/budget.h"

struct gmt_advice {
	const char *action;   /* "no-grad" */
	const char *text;     /* a whole clause, with the saving */
	uint64_t saves_bytes; /* 0 if it is not a saving */
	bool is_enough;
};

struct gmt_advice_list {
	struct gmt_advice *items;
	size_t count;
};

/* Best first. Empty if no cause is known. */
struct gmt_advice_list gmt_advise(struct gmt_arena *arena, const struct gmt_budget *budget);
