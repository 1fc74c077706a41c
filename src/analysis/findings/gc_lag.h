/* Memory that is dropped, and stays allocated until a collector runs. It rises as a leak does. */
#pragma once

#include "analysis/findings/evidence.h"

extern const struct gmt_symptom gmt_symptom_garbage;

/* Whether a rise of `bytes` to `top` may be garbage, in which case it has been noted as that. */
bool gmt_gc_lag_claims(struct gmt_search *search, const struct gmt_site *site, uint64_t bytes,
		       uint64_t top);
