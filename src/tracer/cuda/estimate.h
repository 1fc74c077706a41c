/* Figures for a GPU whose kernel driver cannot be observed: from NVML if it lists this process,
 * and otherwise from readings of free memory. Not with the lock held. */
#pragma once

#include <stdatomic.h>

#include "tracer/core/hot.h"
#include "tracer/cuda/driver.h"
#include "tracer/ledger/sites.h"

/* Whether there is such a GPU. Until there is, gmt_estimate_pools() does nothing. */
GMT_INTERNAL atomic_bool gmt_is_estimating;

/* Returns `used_before_bytes` for the next. */
uint64_t gmt_estimate_before_context(struct gmt_gpu *gpu);

/* A context was created and the kernel driver was seen to allocate nothing. */
void gmt_estimate_context(struct gmt_gpu *gpu, struct gmt_callsite *callsite, CUcontext context,
			  uint32_t number, uint64_t used_before_bytes);

/* Asks how much the driver's own pools hold, after a call that may have changed it. NULL stands
 * for the current GPU. */
void gmt_estimate_pools(struct gmt_gpu *gpu);

/* It is being destroyed, and cannot be asked again. This one needs the lock. */
void gmt_estimate_forget_pool(struct gmt_pool_record *pool);

/* Reads NVML's figure again, for a snapshot. */
void gmt_estimate_refresh(void);
