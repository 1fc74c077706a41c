/* Figures for a GPU whose kernel driver cannot be observed: from NVML if it lists this process,
 * and otherwise from readings of free memory. Not with the lock held. */
#pragma once

#include "tracer/hooks/call.h"

void gmt_estimate_before_context(struct gmt_call *call);

/* A context was created and the kernel driver was seen to allocate nothing. */
void gmt_estimate_context(struct gmt_call *call, CUcontext context, uint32_t number);

/* Asks how much the driver's own pools hold, after a call that may have changed it. */
void gmt_estimate_pools(struct gmt_call *call);

/* It is being destroyed, and cannot be asked again. This one needs the lock. */
void gmt_estimate_forget_pool(struct gmt_reservoir *pool);

/* Reads NVML's figure again, for a snapshot. */
void gmt_estimate_refresh(void);
