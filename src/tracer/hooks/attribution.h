/* Says what each of the kernel driver's allocations is for. The request itself does not tell. */
#pragma once

#include "tracer/hooks/call.h"

/* A new video memory object. Inside a hooked call it waits for gmt_attribution_settle(); any other
 * is named at once, from the driver function on the stack. */
void gmt_attribution_add(uint64_t id, uint64_t bytes);

/* The GPU on which the call has taken memory that it still has, or NULL. */
struct gmt_gpu *gmt_attribution_gpu(struct gmt_call *call);

void gmt_attribution_settle(struct gmt_call *call);

/* The size of the heap for malloc in kernels, which is allocated at the first launch to need it. */
void gmt_attribution_set_heap_size(uint64_t bytes);
