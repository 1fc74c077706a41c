/* The words of the library that the user called, such as Trainer's or Lightning's. */
#pragma once

#include "analysis/advice/budget.h"

/* Each member is from the first of the framework's rows that fits and has it, or NULL. */
struct gmt_dialect gmt_dialect_for(const struct gmt_budget *budget);

/* Whether a frame has `file` in its path, and is in `function` unless that is NULL. */
bool gmt_stack_has(const struct gmt_snapshot *snapshot, uint32_t stack, const char *file,
		   const char *function);
