/* Finds the R objects that hold torch's tensors, directly or through libtorch's own objects. */
#pragma once

#include "tracer/lang/walk.h"

/* False if the runtime lacks something, and then the walker must not be used. */
bool gmt_r_heap_init(void);

/* Once torch is loaded, and on one of the program's threads: a walk must not ask the loader. */
void gmt_r_heap_find_rcpp(void);

extern const struct gmt_walker gmt_r_walker;
