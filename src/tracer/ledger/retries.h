/* CUDA.jl answers a failed request by waiting, collecting garbage and trimming its pool, and tries
 * again after each step. Its attempts are one failure, and none if one of them succeeds. They have
 * different stacks and may be on different threads. Needs the lock. */
#pragma once

#include "tracer/ledger/incidents.h"

/* As gmt_incidents_failed(). `is_grave` says that a full collection has just failed to help. */
struct gmt_failure_record *gmt_retries_failed(struct gmt_callsite *callsite, struct gmt_gpu *gpu,
					      uint64_t bytes, bool *is_grave);

/* As gmt_incidents_succeeded(). */
void gmt_retries_succeeded(const struct gmt_callsite *callsite, uint64_t bytes);

/* Needs no lock. If it is false, the calling thread may leave out gmt_retries_succeeded(). */
bool gmt_retries_are_awaited(uint64_t bytes);
