#include "tracer/ledger/segments.h"

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/core/hot.h"
#include "tracer/core/memo.h"

enum { FIRST_ROOM = 64 };

/* Sorted by address. Adding one costs far less than the driver call that made it. */
static GMT_LIST(struct gmt_segment) segments;
static size_t room;
/* Pools hand out the same addresses again and again. */
static struct gmt_memo located;

static size_t count_up_to(uint64_t address)
{
	size_t low = 0;
	for (size_t high = segments.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (segments.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool grow(void)
{
	size_t larger = room ? 2 * room : FIRST_ROOM;
	struct gmt_segment *items = gmt_heap_alloc(larger * sizeof(*items));
	if (!items)
		return false;
	if (segments.items)
		memcpy(items, segments.items, segments.count * sizeof(*items));
	gmt_heap_free(segments.items, room * sizeof(*items));
	segments.items = items;
	room = larger;
	return true;
}

GMT_NOINLINE void gmt_segments_add(struct gmt_segment segment)
{
	if (segments.count == room && !grow())
		return;
	size_t at = count_up_to(segment.address);
	/* One that starts inside another hides the rest of it. */
	if (gmt_segments_around(segment.address))
		gmt_memo_clear(&located);
	memmove(segments.items + at + 1, segments.items + at,
		(segments.count++ - at) * sizeof(segment));
	segments.items[at] = segment;
}

GMT_NOINLINE bool gmt_segments_remove(uint64_t address, struct gmt_segment *removed)
{
	size_t next = count_up_to(address);
	if (!next || segments.items[next - 1].address != address)
		return false;
	*removed = segments.items[next - 1];
	gmt_memo_clear(&located);
	memmove(segments.items + next - 1, segments.items + next,
		(segments.count-- - next) * sizeof(*removed));
	return true;
}

GMT_NOINLINE struct gmt_segment *gmt_segments_around(uint64_t address)
{
	size_t next = count_up_to(address);
	struct gmt_segment *segment = next ? &segments.items[next - 1] : NULL;
	return segment && address - segment->address < segment->bytes ? segment : NULL;
}

const struct gmt_segment *gmt_segments_at(size_t index)
{
	return index < segments.count ? &segments.items[index] : NULL;
}

struct gmt_pool_record *gmt_segments_find(uint64_t address)
{
	const struct gmt_segment *segment = gmt_segments_around(address);
	return segment ? segment->pool : NULL;
}

uint32_t gmt_segments_locate(const char *pool, uint64_t address)
{
	const struct gmt_pool_record *found = gmt_segments_find(address);
	uint32_t ordinal = found && found->name == pool ? found->gpu->facts.ordinal : GMT_NONE;
	if (ordinal != GMT_NONE)
		gmt_memo_put(&located, address,
			     (struct gmt_memo_value){ (uintptr_t)pool, ordinal });
	return ordinal;
}

uint32_t gmt_segments_recall(const char *pool, uint64_t address)
{
	struct gmt_memo_value value;
	return gmt_memo_get(&located, address, &value) && value.first == (uintptr_t)pool
		       ? (uint32_t)value.second
		       : GMT_NONE;
}

GMT_NOINLINE void gmt_segments_count(uint64_t address, int change)
{
	struct gmt_segment *segment = gmt_segments_around(address);
	if (segment)
		segment->carved_count += (uint64_t)change;
}

GMT_AFTER_FORK(reset)
{
	segments.count = 0;
	gmt_memo_clear(&located);
}
