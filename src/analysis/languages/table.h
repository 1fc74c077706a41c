#pragma once

#include "analysis/languages/language.h"

/* Ends with NULL. */
extern const struct gmt_language_rules *const gmt_languages[];

/* The process's, unless the stack is in a Python that it embeds. GMT_NONE asks for the first. */
const struct gmt_language_rules *gmt_language_of(const struct gmt_snapshot *snapshot,
						 uint32_t stack);
