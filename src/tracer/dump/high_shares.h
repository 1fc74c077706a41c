/* What a GPU's live memory was made of when it was at its highest in each window. Needs the lock.
 */
#pragma once

#include "tracer/dump/dump.h"

/* Lists the sites whose floors do not tell that already, and marks them as wanted. */
void gmt_high_shares_export(struct gmt_dump *dump, const struct gmt_gpu *gpu,
			    struct gmt_device *device);
