/* Requests that RMM refused. An adaptor may catch the exception, have memory freed and ask again,
 * as cuDF's spilling does. That adaptor is inlined and has no name, so only what the thread does
 * next tells whether a failure lasted. Both functions may be called under a resource's lock. */
#pragma once

#include "tracer/core/adapter.h"

/* `limit_bytes` is that of the resource that refused, or 0. */
void gmt_rmm_failure_report(const struct gmt_adapter *adapter, uint64_t bytes,
			    uint64_t limit_bytes);

/* The thread has been given this much. If that was a retry, its failure is withdrawn. */
void gmt_rmm_failure_settle(uint64_t bytes);
