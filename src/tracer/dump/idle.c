#include "tracer/dump/idle.h"

static void count_block(struct gmt_site *site, const struct gmt_block *block, uint64_t since_event)
{
	enum gmt_idleness idleness = gmt_use_idleness(block, since_event);
	if (idleness == GMT_IDLENESS_UNKNOWN) {
		site->use_is_known = false;
		site->idle_bytes = site->idle_count = site->idle_event = 0;
	} else if (idleness == GMT_IDLENESS_IDLE && site->use_is_known) {
		site->idle_bytes += block->bytes;
		site->idle_count++;
		site->idle_event =
			gmt_max(site->idle_event, gmt_max(block->born_event, block->used_event));
	}
}

void gmt_idle_count(struct gmt_snapshot *snapshot, const struct gmt_block *blocks, size_t count)
{
	for (const struct gmt_block *block = blocks; count && block < blocks + count; block++) {
		if (block->site->export_index != GMT_NONE)
			snapshot->sites.items[block->site->export_index].use_is_known = true;
	}
	for (const struct gmt_block *block = blocks; count && block < blocks + count; block++) {
		if (block->site->export_index != GMT_NONE)
			count_block(&snapshot->sites.items[block->site->export_index], block,
				    snapshot->events / 2);
	}
}
