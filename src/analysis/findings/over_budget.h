/* A limit that the user set, by an option or by a baseline, was exceeded. */
#pragma once

#include "analysis/findings/finding.h"

/* Applies the options' limits. It comes after the suppressions, which take growth out of the sum.
 */
void gmt_over_budget_find(struct gmt_search *search, const struct gmt_options *options);
