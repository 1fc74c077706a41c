/* Memory that keeps rising, by the rule in analysis/common/growth.h. */
#pragma once

#include "analysis/findings/finding.h"

/* The usual fix for a leak at this site, given what holds it. */
const char *gmt_growing_fix(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			    const struct gmt_site *site);
