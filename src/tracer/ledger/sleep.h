/* A program may unmap a cache's segment behind its allocator's back, and later map new memory at
 * the same address, as vLLM's sleep mode does. In between, the tensors in it exist and take no
 * memory. Needs the lock. */
#pragma once

#include "tracer/ledger/blocks.h"

/* Before other code than the allocator's unmaps this block. Does nothing unless it is a segment. */
void gmt_sleep_begin(const struct gmt_block *segment);

/* Before this handle is mapped. If a segment slept there, the handle's block becomes that. */
void gmt_sleep_end(uint64_t address, uint64_t bytes, uint64_t handle);
