/* The GPUs that the process has met, and the pools on each. Needs the lock. */
#pragma once

#include "tracer/ledger/history.h"

enum { GMT_MAX_GPUS = 64, GMT_UUID_BYTES = 16 };

struct gmt_gpu {
	/* What goes into a snapshot. Its peak_stack is filled in from peak_callsite. */
	struct gmt_device facts;
	struct gmt_callsite *peak_callsite;
	uint64_t peak_serial; /* goes up with each new peak of live bytes */
	uint64_t peak_pass;   /* the backward pass that was running then, or 0 */
	struct gmt_highs highs;
	struct gmt_recent *recent; /* ledger/recent.h's own */

	uint64_t kernel_bytes;	/* what the kernel driver has handed out */
	uint64_t counted_bytes; /* live, reserve and context as the ledger has them */
	uint64_t live_bytes;
	uint64_t context_bytes;
	int64_t nvml_excess_bytes; /* NVML's latest figure less counted_bytes at that time */
	struct gmt_pool_record *pools;

	const struct gmt_gpu *frozen; /* see gmt_sites_freeze() */
	uint32_t export_index;
	bool used;
	bool lacks_recent;
};

struct gmt_pool_record {
	struct gmt_gpu *gpu;
	enum gmt_pool_kind kind;
	const char *name;
	void *handle; /* of a stream-ordered pool */
	uint64_t reserved_bytes;
	uint64_t used_bytes;
	uint64_t limit_bytes;
	/* Of an arena, with no lock: all that it has handed out, and how far that can go before the
	 * arena may be full, even if nothing is freed. */
	_Atomic uint64_t handed_bytes;
	_Atomic uint64_t ceiling_bytes;
	_Atomic uint64_t chunk_bytes;  /* the steps in which the driver grows it */
	struct gmt_block *new_segment; /* until the next block is carved */
	bool is_destroyed;
	bool seen_inside; /* a block has been carved from it */
	/* It grew in a capture that failed, and has released nothing since. An allocator that takes
	 * the capture to be still under way keeps all of its cache. */
	_Atomic bool capture_is_stuck;

	/* The allocator's own count of what is in use, and the site for what its blocks leave out.
	 */
	uint64_t read_bytes;
	struct gmt_site_record *unlisted;
	uint64_t unlisted_bytes; /* as of the latest snapshot */

	struct gmt_pool_record *next;

	uint32_t export_index;
};

/* These find or add. They return NULL past GMT_MAX_GPUS or when memory runs out. */
struct gmt_gpu *gmt_gpu_by_uuid(const uint8_t uuid[GMT_UUID_BYTES]);
/* If the driver has not described this ordinal, the GPU gets a made-up identity. */
struct gmt_gpu *gmt_gpu_by_ordinal(uint32_t ordinal);

/* Only finds, and needs no lock. */
struct gmt_gpu *gmt_gpu_known(uint32_t ordinal);

/* A stream-ordered pool is identified by its handle and keeps the name that it first got. The
 * others are identified by `name`, which must be a string constant. */
struct gmt_pool_record *gmt_gpu_pool(struct gmt_gpu *gpu, enum gmt_pool_kind kind, const char *name,
				     void *handle);
struct gmt_pool_record *gmt_gpu_driver_pool(struct gmt_gpu *gpu);

void gmt_gpu_set_ordinal(struct gmt_gpu *gpu, uint32_t ordinal);

/* NULL past the last. */
struct gmt_gpu *gmt_gpu_at(size_t index);

/* The process's figure in nvidia-smi, from the best source that there is. */
static inline uint64_t gmt_gpu_total(const struct gmt_gpu *gpu)
{
	if (gpu->facts.source == GMT_SOURCE_KERNEL)
		return gpu->kernel_bytes;
	return gpu->counted_bytes +
	       (gpu->nvml_excess_bytes > 0 ? (uint64_t)gpu->nvml_excess_bytes : 0);
}

/* CUDA graphs. While there are any, reserve that was taken during a capture cannot be released. */
struct gmt_graph_counts {
	_Atomic int captures; /* needs no lock */
	size_t executables;
};
extern struct gmt_graph_counts gmt_graph_counts;
