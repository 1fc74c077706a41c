/* Memory that is dropped, and stays allocated until a collector runs. It rises as a leak does. */
#pragma once

#include "analysis/findings/evidence.h"

/* Whether the growth is garbage or may be, in which case it has been noted as that. */
bool gmt_gc_lag_claims(struct gmt_search *search, const struct gmt_site *site,
		       const struct gmt_growth *growth);
