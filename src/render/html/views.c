/* The HTML report's data on one process, and on a diff. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/tips.h"
#include "render/common/holdings.h"
#include "render/common/layout.h"
#include "render/common/timeline.h"
#include "render/common/words.h"
#include "render/html/parts.h"

/* "window,step,window,step..." for the windows where the floor moves. As one text, it costs a
 * browser next to nothing until it is drawn. */
static void write_floors(struct gmt_json *json, const struct gmt_site *site)
{
	char text[GMT_MAX_WINDOWS * sizeof(",63,-9223372036854775807")] = "";
	size_t used = 0;
	for (size_t i = 0; site && i < site->floors.count; i++) {
		int64_t step =
			(int64_t)(site->floors.items[i] - (i ? site->floors.items[i - 1] : 0));
		if (step)
			used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%zu,%" PRId64,
						 used ? "," : "", i, step);
	}
	gmt_json_text(json, NULL, text);
}

static const char *holder_of(const struct gmt_site *site)
{
	return site->held_by ? site->held_by : site->seen.holder;
}

/* A site's history goes with its first holding, and its others end with that one's number. */
static void write_holding(struct gmt_page *page, const struct gmt_snapshot *snapshot,
			  const struct gmt_holding *holding, bool has_history)
{
	struct gmt_json *json = &page->json;
	struct gmt_calls *calls = &page->calls;
	const struct gmt_site *site = holding->site;
	const struct gmt_finding *finding = holding->finding;
	const struct gmt_location *blamed = gmt_blame(snapshot, holding->stack).location;
	gmt_json_open(json, NULL, '[');
	gmt_json_number(json, NULL, holding->category);
	gmt_json_number(json, NULL, holding->device);
	gmt_json_optional(json, NULL, gmt_calls_stack(calls, snapshot, holding->stack));
	gmt_json_optional(json, NULL, gmt_calls_blame(calls, snapshot, blamed));
	gmt_json_number(json, NULL, gmt_calls_text(calls, holding->what));
	gmt_json_number(json, NULL, holding->is_counted);
	gmt_json_number(json, NULL, holding->bytes);
	gmt_json_number(json, NULL, holding->count);
	gmt_json_number(json, NULL, holding->peak_bytes);
	gmt_json_number(json, NULL, holding->peak_count);
	gmt_json_number(json, NULL, site ? site->allocations : 0);
	gmt_json_number(json, NULL, site && has_history ? site->stranded_bytes : 0);
	gmt_json_number(json, NULL, gmt_calls_text(calls, finding ? gmt_words_tag(finding) : NULL));
	gmt_json_number(json, NULL, finding && finding->fails && finding->kind->is_leak);
	gmt_json_number(json, NULL, gmt_calls_text(calls, site ? holder_of(site) : NULL));
	write_floors(json, has_history ? site : NULL);
	gmt_json_number(json, NULL, holding->role);
	gmt_json_number(json, NULL, holding->failure_bytes);
	gmt_json_number(json, NULL, holding->failure_count);
	gmt_json_number(json, NULL, gmt_calls_text(calls, site ? site->tag.module_path : NULL));
	gmt_json_number(json, NULL, gmt_calls_text(calls, site ? site->tag.module_class : NULL));
	if (site && !has_history)
		gmt_json_number(json, NULL, (uint64_t)(site - snapshot->sites.items));
	gmt_json_close(json, ']');
}

/* Neighbouring blocks of one site are one run: the gap before it, its bytes, count and site. */
static void write_segment(struct gmt_page *page, const struct gmt_laid_segment *segment)
{
	struct gmt_json *json = &page->json;
	const struct gmt_buffer *blocks = segment->blocks.items;
	uint64_t end = segment->extent.address;
	gmt_json_open(json, NULL, '[');
	gmt_json_text(json, NULL, gmt_arena_printf(page->arena, "0x%" PRIx64, end));
	gmt_json_number(json, NULL, segment->extent.bytes);
	gmt_json_open(json, NULL, '[');
	for (size_t first = 0, next = 0; first < segment->blocks.count; first = next) {
		gmt_json_number(json, NULL, blocks[first].address - end);
		end = blocks[first].address;
		while (next < segment->blocks.count && blocks[next].address == end &&
		       blocks[next].site == blocks[first].site)
			end += blocks[next++].bytes;
		gmt_json_number(json, NULL, end - blocks[first].address);
		gmt_json_number(json, NULL, next - first);
		gmt_json_number(json, NULL, blocks[first].site);
	}
	gmt_json_close(json, ']');
	gmt_json_close(json, ']');
}

static void write_pools(struct gmt_page *page, const struct gmt_snapshot *snapshot)
{
	struct gmt_json *json = &page->json;
	struct gmt_arena scratch = { 0 };
	struct gmt_layout layout = gmt_layout(&scratch, snapshot);
	size_t at = 0;
	gmt_json_open(json, "pools", '[');
	GMT_EACH(pool, snapshot->pools) {
		gmt_json_open(json, NULL, '{');
		gmt_html_text(page, "name", pool->name);
		gmt_json_text(json, "kind", gmt_pool_kind_names[pool->kind]);
		gmt_html_text(page, "summary", gmt_words_pool(page->arena, pool));
		gmt_json_number(json, "device", pool->device);
		gmt_json_number(json, "reserved", pool->reserved_bytes);
		gmt_json_number(json, "live", pool->live_bytes);
		gmt_json_number(json, "largestHole", pool->largest_hole_bytes);
		gmt_json_open(json, "segments", '[');
		while (at < layout.segments.count &&
		       layout.segments.items[at].extent.pool == pool - snapshot->pools.items)
			write_segment(page, &layout.segments.items[at++]);
		gmt_json_close(json, ']');
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
	page->arena->failed |= scratch.failed;
	gmt_arena_finish(&scratch);
}

static void write_timeline(struct gmt_page *page, const struct gmt_snapshot *snapshot,
			   uint32_t device)
{
	struct gmt_json *json = &page->json;
	struct gmt_timeline timeline;
	struct gmt_roles roles[GMT_MAX_WINDOWS];
	gmt_timeline_read(snapshot, device, &timeline);
	gmt_timeline_roles(page->arena, snapshot, device, roles);
	gmt_json_open(json, "timeline", '{');
	gmt_json_bool(json, "isFloor", timeline.is_floor);
	gmt_html_numbers(page, "live", timeline.live_bytes, timeline.windows);
	gmt_html_numbers(page, "reserve", timeline.reserve_bytes, timeline.windows);
	gmt_html_numbers(page, "context", timeline.context_bytes, timeline.windows);
	gmt_json_open(json, "roles", '[');
	for (size_t i = 0; i < timeline.windows; i++)
		gmt_html_roles(page, NULL, &roles[i]);
	gmt_json_close(json, ']');
	gmt_json_open(json, "failures", '[');
	GMT_EACH(failure, snapshot->failures) {
		uint32_t window = gmt_timeline_window(snapshot, failure);
		if (failure->device != device || window == GMT_NONE)
			continue;
		gmt_json_open(json, NULL, '{');
		gmt_json_number(json, "window", window);
		gmt_json_number(json, "request", failure->request_bytes);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
	gmt_json_close(json, '}');
}

static void write_devices(struct gmt_page *page, const struct gmt_snapshot *snapshot)
{
	struct gmt_json *json = &page->json;
	gmt_json_open(json, "devices", '[');
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		const struct gmt_device *device = &snapshot->devices.items[i];
		struct gmt_breakdown sum = gmt_breakdown(snapshot, i);
		gmt_json_open(json, NULL, '{');
		gmt_html_text(page, "label", gmt_device_label(page->arena, device));
		gmt_html_text(page, "name", device->name);
		gmt_json_text(json, "source", gmt_words_source(device));
		gmt_html_sum(page, &sum);
		gmt_json_number(json, "capacity", device->capacity_bytes);
		gmt_json_number(json, "peakTotal", device->peak_total_bytes);
		gmt_json_number(json, "peakLive", device->peak_live_bytes);
		gmt_html_text(page, "peakPlace",
			      gmt_blame_stack_text(page->arena, snapshot, device->peak_stack));
		write_timeline(page, snapshot, i);
		gmt_html_failure(page, snapshot, i);
		gmt_html_episode(page, snapshot, i);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

static void write_remarks(struct gmt_page *page, const struct gmt_snapshot *snapshot)
{
	struct gmt_json *json = &page->json;
	struct gmt_tips tips = gmt_tips_find(page->arena, snapshot);
	gmt_json_open(json, "tips", '[');
	GMT_EACH(tip, tips)
		gmt_html_text(page, NULL, *tip);
	gmt_json_close(json, ']');
	gmt_json_open(json, "notes", '[');
	GMT_EACH(note, snapshot->notes)
		gmt_html_text(page, NULL, note->text);
	gmt_json_close(json, ']');
	gmt_json_open(json, "marks", '[');
	GMT_EACH(mark, snapshot->marks) {
		gmt_json_open(json, NULL, '{');
		gmt_html_text(page, "name", mark->name);
		gmt_json_number(json, "count", mark->count);
		gmt_json_number(json, "first", mark->first_live_bytes);
		gmt_json_number(json, "last", mark->last_live_bytes);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

void gmt_html_process(struct gmt_page *page, const struct gmt_member *member)
{
	struct gmt_json *json = &page->json;
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct gmt_holdings holdings = gmt_holdings(page->arena, member);
	gmt_html_text(page, "command", snapshot->process.command);
	gmt_html_text(page, "host", snapshot->process.host);
	gmt_json_text(json, "moment", gmt_words_moment(snapshot));
	gmt_json_real(json, "time", snapshot->time);
	gmt_json_bool(json, "isCheckpoint", snapshot->trigger == GMT_TRIGGER_CHECKPOINT);
	gmt_html_numbers(page, "windowMs", snapshot->window_ms.items, snapshot->window_ms.count);
	gmt_json_number(json, "lastMs", snapshot->last_event_ms);
	write_devices(page, snapshot);
	write_pools(page, snapshot);
	write_remarks(page, snapshot);
	gmt_html_tensors(page, snapshot);
	gmt_json_open(json, "sites", '[');
	GMT_EACH(holding, holdings)
		write_holding(page, snapshot, holding,
			      (size_t)(holding - holdings.items) < snapshot->sites.count);
	gmt_json_close(json, ']');
}

/* A change is written as a site, with the earlier figures in place of those at the peak. */
void gmt_html_changes(struct gmt_page *page, const struct gmt_diff *diff)
{
	struct gmt_json *json = &page->json;
	for (enum gmt_diff_side side = GMT_DIFF_BEFORE; side <= GMT_DIFF_AFTER; side++) {
		gmt_json_open(json, side == GMT_DIFF_BEFORE ? "before" : "after", '{');
		gmt_html_sum(page, &diff->sums[side]);
		gmt_json_close(json, '}');
	}
	gmt_json_open(json, "sites", '[');
	GMT_EACH(change, diff->changes) {
		struct gmt_holding holding =
			change->site ? gmt_holding_of_site(page->arena, change->site)
				     : gmt_holding_of_pool(page->arena, change->pool);
		holding.device = 0;
		holding.role = gmt_change_role(change);
		holding.bytes = change->bytes[GMT_DIFF_AFTER];
		holding.count = change->count[GMT_DIFF_AFTER];
		holding.peak_bytes = change->bytes[GMT_DIFF_BEFORE];
		holding.peak_count = change->count[GMT_DIFF_BEFORE];
		write_holding(page, change->snapshot, &holding, true);
	}
	gmt_json_close(json, ']');
	gmt_json_open(json, "windows", '[');
	GMT_EACH(change, diff->changes)
		gmt_json_number(json, NULL, change->snapshot->window_ms.count);
	gmt_json_close(json, ']');
}
