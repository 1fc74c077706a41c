/* Allocators that keep a pool. Memory that one of them takes from the driver is a segment of its
 * pool, never a live buffer. An adapter that sees into its pool reports each block here. */
#pragma once

#include "tracer/ledger/gpus.h"

struct gmt_adapter {
	const char *name;
	const char *module_path; /* part of the path of the library that holds the allocator */
	bool sees_blocks;
	/* Optional. True if the allocator has been told to keep no pool. */
	bool (*is_bypassed)(void);
};

extern const struct gmt_adapter gmt_torch_adapter;

/* The adapter whose allocator lives in this library, or NULL. */
const struct gmt_adapter *gmt_adapter_for(const char *module_path);

/* Needs the lock. */
struct gmt_reservoir *gmt_adapter_pool(const struct gmt_adapter *adapter, struct gmt_gpu *gpu);

/* These may be called under the allocator's lock, with or without the GIL. They keep errno. */
void gmt_adapter_allocated(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t address,
			   uint64_t bytes);
void gmt_adapter_freed(uint64_t address);
/* The allocator has given up on a request. */
void gmt_adapter_failed(uint32_t ordinal, uint64_t bytes);
