#include "render/common/layout.h"

struct placed_buffer {
	uint32_t pool;
	struct gmt_buffer buffer;
};

static int order_of(uint32_t pool, uint64_t address, uint32_t other_pool, uint64_t other_address)
{
	return pool != other_pool ? gmt_order(pool, other_pool) : gmt_order(address, other_address);
}

static int entries_in_order(const void *a, const void *b)
{
	const struct placed_buffer *first = a;
	const struct placed_buffer *second = b;
	return order_of(first->pool, first->buffer.address, second->pool, second->buffer.address);
}

static int segments_in_order(const void *a, const void *b)
{
	const struct gmt_extent *first = &((const struct gmt_laid_segment *)a)->extent;
	const struct gmt_extent *second = &((const struct gmt_laid_segment *)b)->extent;
	return order_of(first->pool, first->address, second->pool, second->address);
}

static bool ends_before(const struct gmt_extent *extent, const struct placed_buffer *entry)
{
	return order_of(extent->pool, extent->address + extent->bytes, entry->pool,
			entry->buffer.address) <= 0;
}

static bool fits(const struct gmt_laid_segment *segment, const struct placed_buffer *entry)
{
	const struct gmt_extent *extent = &segment->extent;
	uint64_t start = extent->address;
	if (segment->blocks.count) {
		const struct gmt_buffer *last = &segment->blocks.items[segment->blocks.count - 1];
		start = last->address + last->bytes;
	}
	return extent->pool == entry->pool && entry->buffer.address >= start &&
	       entry->buffer.address + entry->buffer.bytes <= extent->address + extent->bytes;
}

struct gmt_layout gmt_layout(struct gmt_arena *arena, const struct gmt_snapshot *snapshot)
{
	struct gmt_layout layout = { 0 };
	GMT_LIST(struct placed_buffer) entries;
	struct gmt_buffer *next = gmt_arena_alloc(arena, snapshot->buffers.count, sizeof(*next));
	if (!next || !GMT_RESERVE(arena, entries, snapshot->buffers.count) ||
	    !GMT_RESERVE(arena, layout.loose, snapshot->buffers.count) ||
	    !GMT_RESERVE(arena, layout.segments, snapshot->segments.count))
		return layout;
	GMT_EACH(extent, snapshot->segments)
		layout.segments.items[layout.segments.count++].extent = *extent;
	GMT_EACH(buffer, snapshot->buffers) {
		const struct gmt_site *site = &snapshot->sites.items[buffer->site];
		if (gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE)
			entries.items[entries.count++] =
				(struct placed_buffer){ site->pool, *buffer };
	}
	GMT_SORT(entries, entries_in_order);
	GMT_SORT(layout.segments, segments_in_order);

	struct gmt_laid_segment *segment = layout.segments.items;
	struct gmt_laid_segment *end = segment + layout.segments.count;
	GMT_EACH(entry, entries) {
		while (segment < end && ends_before(&segment->extent, entry))
			segment++;
		if (segment == end || !fits(segment, entry)) {
			layout.loose.items[layout.loose.count++] = entry->buffer;
			continue;
		}
		if (!segment->blocks.count++)
			segment->blocks.items = next;
		*next++ = entry->buffer;
		segment->used_bytes += entry->buffer.bytes;
	}
	return layout;
}
