#include "tracer/ledger/block.h"

#include <stdatomic.h>

#include "tracer/core/fork.h"

static _Atomic uint64_t missed_event;

static uint64_t last_seen(const struct gmt_block *block)
{
	return gmt_max(block->born_event, block->used_event);
}

bool gmt_use_is_known(const struct gmt_block *block)
{
	return block->is_watched && !block->is_hidden && missed_event <= last_seen(block);
}

enum gmt_idleness gmt_use_idleness(const struct gmt_block *block, uint64_t since_event)
{
	if (block->used_event > since_event)
		return GMT_IDLENESS_BUSY;
	if (!block->is_watched || block->is_hidden || missed_event > since_event)
		return GMT_IDLENESS_UNKNOWN;
	return block->born_event > since_event ? GMT_IDLENESS_BUSY : GMT_IDLENESS_IDLE;
}

void gmt_use_miss(uint64_t event)
{
	uint64_t known = missed_event;
	while (known < event && !atomic_compare_exchange_weak(&missed_event, &known, event)) {
	}
}

GMT_AFTER_FORK(reset)
{
	missed_event = 0;
}
