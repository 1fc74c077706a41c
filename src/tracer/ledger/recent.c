#include "tracer/ledger/recent.h"

#include "tracer/core/heap.h"
#include "tracer/ledger/backward.h"

/* A block is large if it is this share of what is live. */
enum { LARGE_SHARE = 16384 };
/* How many changes are kept from after a peak. None are after a failure. */
enum { AFTER_PEAK = GMT_RECENT_CHANGES / 2 };
enum { WRITE_AHEAD = 8 };

/* A birth is the low bits of the count, with one more that keeps it from being 0. */
enum { COUNT_MASK = GMT_BIRTH_MASK / 2 };

/* A new peak only moves a number. The ring is copied once half a turn has gone by without one. */
struct gmt_recent {
	uint64_t count;
	uint64_t peak_serial;
	uint64_t climax;
	uint64_t failure_event;
	uint64_t keep_at; /* the count at which the ring is copied, or was */
	struct gmt_change ring[GMT_RECENT_CHANGES];
	struct gmt_change kept[GMT_RECENT_CHANGES];
};

static void follow_peak(const struct gmt_gpu *gpu, uint64_t climax)
{
	struct gmt_recent *recent = gpu->recent;
	if (recent->peak_serial == gpu->peak_serial)
		return;
	recent->peak_serial = gpu->peak_serial;
	recent->climax = climax;
	recent->failure_event = 0;
	recent->keep_at = climax + AFTER_PEAK;
}

/* A free has a birth. Returns this change's, or 0. */
static uint32_t record(struct gmt_site_record *site, uint64_t bytes, uint32_t birth)
{
	struct gmt_gpu *gpu = site->key.gpu;
	if (!gpu->recent && !gpu->lacks_recent) {
		gpu->recent = gmt_heap_map(sizeof(*gpu->recent));
		gpu->lacks_recent = !gpu->recent;
	}
	struct gmt_recent *recent = gpu->recent;
	if (!recent)
		return 0;
	/* A small block may have made the peak since the last large one. */
	follow_peak(gpu, recent->count + (gpu->live_bytes == gpu->facts.peak_live_bytes));
	if (recent->count == recent->keep_at)
		memcpy(recent->kept, recent->ring, sizeof(recent->ring));
	struct gmt_change *change = &recent->ring[recent->count++ % GMT_RECENT_CHANGES];
	gmt_prefetch_to_write(&recent->ring[(recent->count + WRITE_AHEAD) % GMT_RECENT_CHANGES]);
	*change = (struct gmt_change){ .site = site,
				       .bytes = bytes,
				       .live_bytes = gpu->live_bytes,
				       .age = birth ? (recent->count - birth) & COUNT_MASK : 0,
				       .is_free = birth != 0,
				       .in_backward = gmt_backward.is_running };
	return (recent->count & COUNT_MASK) | (COUNT_MASK + 1);
}

uint32_t gmt_recent_born(struct gmt_site_record *site, uint64_t bytes)
{
	bool is_large = bytes > site->key.gpu->live_bytes / LARGE_SHARE &&
			gmt_kind_category(site->key.kind) == GMT_CATEGORY_LIVE;
	return is_large ? record(site, bytes, 0) : 0;
}

void gmt_recent_freed(struct gmt_site_record *site, uint64_t bytes, uint32_t birth)
{
	if (birth)
		record(site, bytes, birth);
}

void gmt_recent_failed(struct gmt_gpu *gpu, uint64_t event)
{
	struct gmt_recent *recent = gpu->recent;
	if (!recent)
		return;
	recent->peak_serial = gpu->peak_serial;
	recent->climax = recent->keep_at = recent->count;
	recent->failure_event = event;
}

struct gmt_changes gmt_recent_read(struct gmt_gpu *gpu)
{
	const struct gmt_recent *recent = gpu->recent;
	if (!recent)
		return (struct gmt_changes){ 0 };
	follow_peak(gpu, recent->count);
	uint64_t end = gmt_min(recent->count, recent->keep_at);
	return (struct gmt_changes){ .ring = end < recent->count ? recent->kept : recent->ring,
				     .first = gmt_excess(end, GMT_RECENT_CHANGES),
				     .climax = recent->climax,
				     .end = end,
				     .failure_event = recent->failure_event };
}
