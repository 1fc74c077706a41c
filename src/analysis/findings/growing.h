/* Memory that piles up, by the rule in analysis/common/growth.h, with no limit and within reach. */
#pragma once

#include "analysis/findings/evidence.h"

/* growing_words.c: what is said of a leak, of a doubt, and of a cache whose limit fits. */
extern const struct gmt_symptom gmt_symptom_leak, gmt_symptom_doubt, gmt_symptom_cache;

/* What the site's holder would hold when full, or 0 if it has no known capacity. */
uint64_t gmt_growing_full_bytes(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* How much more the site could allocate before its GPU is full. */
uint64_t gmt_growing_room_bytes(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* growing_fixes.c: the fix for a leak at this site, given what holds it. `growth` may be NULL. */
const char *gmt_growing_fix(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			    const struct gmt_site *site, const struct gmt_growth *growth);

/* "cuFFT plans", if the site's memory is something that a library keeps for itself, or NULL. */
const char *gmt_growing_library(const struct gmt_snapshot *snapshot, const struct gmt_site *site);

/* Whether a frame of the site's stack is in a file or a module with this in its path. */
bool gmt_growing_is_under(const struct gmt_snapshot *snapshot, const struct gmt_site *site,
			  const char *part);
