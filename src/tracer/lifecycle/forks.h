/* What a fork does to the tracer. The child holds none of its parent's GPU memory, and has none of
 * its threads. */
#pragma once

void gmt_forks_init(void);
