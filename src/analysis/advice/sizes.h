/* Advice for frameworks whose buffers are sized by settings, such as llama.cpp's context size. */
#pragma once

#include "analysis/advice/advice.h"

/* Adds how far to cut each setting that could make room. Returns whether such buffers are much of
 * what was needed, in which case there is no batch to advise on. */
bool gmt_advise_on_sizes(struct gmt_arena *arena, const struct gmt_budget *budget,
			 struct gmt_advice_list *list);
