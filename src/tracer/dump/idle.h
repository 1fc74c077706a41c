/* Says how much of each site's memory is idle. */
#pragma once

#include "tracer/dump/dump.h"

/* Works from the copied blocks. */
void gmt_idle_count(struct gmt_dump *dump);
