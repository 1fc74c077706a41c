#include "tracer/dump/high_shares.h"

enum { MAX_ROWS = 4096, RANKS = 65 };
/* Less than this share of the peak cannot be seen in a picture. */
enum { VISIBLE_SHARE = 4096 };

struct reading {
	struct gmt_high_shares shares;
	size_t rows;
	size_t rank; /* the bits of its greatest distance from its floors; 0 if it does not count */
};

static bool begins_row(const struct gmt_high_shares *shares, size_t window)
{
	return shares->bytes[window] != (window ? shares->bytes[window - 1] : 0);
}

static void read_site(const struct gmt_site_record *site, const struct gmt_gpu *gpu,
		      const struct gmt_highs *highs, uint64_t now, struct reading *reading)
{
	uint64_t visible_bytes = gpu->frozen->facts.peak_live_bytes / VISIBLE_SHARE;
	site = gmt_site_frozen(site);
	reading->rows = reading->rank = 0;
	if (site->key.gpu != gpu || gmt_kind_category(site->key.kind) != GMT_CATEGORY_LIVE ||
	    site->facts.allocated_bytes <= visible_bytes)
		return;
	struct gmt_history history = site->history;
	gmt_history_hold(&history, site->facts.bytes, now);
	reading->shares = site->high_shares;
	gmt_high_shares_hold(&reading->shares, highs, site->facts.bytes);
	uint64_t distance = 0;
	for (size_t i = 0; i <= highs->window; i++) {
		uint64_t bytes = reading->shares.bytes[i], floor = history.floors[i];
		distance = gmt_max(distance, gmt_max(bytes, floor) - gmt_min(bytes, floor));
		reading->rows += begins_row(&reading->shares, i);
	}
	if (distance > visible_bytes)
		reading->rank = (size_t)(64 - __builtin_clzll(distance));
}

void gmt_high_shares_export(struct gmt_dump *dump, const struct gmt_gpu *gpu,
			    struct gmt_device *device)
{
	uint64_t now = dump->snapshot.events;
	struct gmt_highs highs = gpu->frozen->highs;
	gmt_highs_record(&highs, &gpu->frozen->highs.latest, now);
	struct reading reading;
	GMT_LIST(struct gmt_site_record *) sites = { 0 };
	size_t rows[RANKS] = { 0 };
	for (struct gmt_site_record *site = NULL; (site = gmt_sites_next_frozen(site));) {
		read_site(site, gpu, &highs, now, &reading);
		if (reading.rank && GMT_PUSH(dump->arena, sites, site))
			rows[reading.rank] += reading.rows;
	}
	size_t room = MAX_ROWS, least = RANKS - 1;
	for (; least && rows[least] <= room; least--)
		room -= rows[least];
	if (!sites.count || !GMT_RESERVE(dump->arena, device->high_shares, MAX_ROWS))
		return;
	GMT_EACH(site, sites) {
		gmt_sites_give_way();
		read_site(*site, gpu, &highs, now, &reading);
		if (reading.rank < least || (reading.rank == least && reading.rows > room))
			continue;
		room -= reading.rank == least ? reading.rows : 0;
		for (uint32_t i = 0; i <= highs.window; i++) {
			if (!begins_row(&reading.shares, i))
				continue;
			struct gmt_high_share *row =
				&device->high_shares.items[device->high_shares.count++];
			*row = (struct gmt_high_share){ 0, i, reading.shares.bytes[i] };
			gmt_dump_refer(dump, *site, &row->site);
		}
	}
}
