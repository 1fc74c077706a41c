/* The accounts of RMM's resources that keep memory. They stack: any of them may take its memory
 * from the driver or from another. Only what reaches the program is a block, and only what comes
 * from the driver is a segment. All of these keep errno, and may be called under a resource's lock.
 */
#pragma once

#include "tracer/core/throws.h"

struct gmt_rmm_request {
	struct gmt_watch watch;
	void *resource;
	uint64_t bytes; /* the least that would do */
	bool fills;	/* the resource is taking memory for itself */
	const struct gmt_adapter *outer_filling;
};

/* A resource begins at this address. It hands out no more than `limit_bytes`, unless that is 0. */
void gmt_rmm_made(const void *resource, uint64_t limit_bytes);

/* Calls `function` with the request's watch, and reports a failure if rmm::out_of_memory comes out
 * of it for the program. */
void gmt_rmm_request(struct gmt_rmm_request *request, void (*function)(struct gmt_watch *watch));

/* Whether the calling thread is inside a request that fills a resource. */
bool gmt_rmm_is_filling(void);

/* The resource has been given the memory at this address. */
void gmt_rmm_grown(const void *resource, uint64_t address);

/* The thread has been given this much, by whichever resource. gmt_rmm_allocated() says so too. */
void gmt_rmm_succeeded(uint64_t bytes);

void gmt_rmm_allocated(const void *resource, uint64_t address, uint64_t bytes);
void gmt_rmm_freed(const void *resource, uint64_t address, uint64_t bytes);
