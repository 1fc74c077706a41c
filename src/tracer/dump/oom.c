#include "tracer/dump/oom.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/common/breakdown.h"
#include "base/file.h"
#include "base/map.h"
#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/cuda/nvml.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/recent.h"

enum { STRANDING_SHARES = 4 };

/* What one line holds. A line that runs a model has many sites, and the first stands for them. */
struct holder {
	struct gmt_share share;
	struct gmt_site_record *site;
	bool is_small; /* it holds no more than it strands */
	bool is_listed;
};

struct holders {
	struct holder *items;
	size_t count;
};

static struct holders find_holders(const struct gmt_dump *dump, uint32_t device)
{
	const struct gmt_snapshot *snapshot = &dump->snapshot;
	struct gmt_map by_line = { 0 };
	struct holders holders = { .items = gmt_arena_alloc(dump->arena, snapshot->sites.count,
							    sizeof(struct holder)) };
	GMT_EACH(site, snapshot->sites) {
		if (!holders.items || site->device != device || !site->bytes ||
		    gmt_kind_category(site->kind) == GMT_CATEGORY_UNCHARGED)
			continue;
		struct gmt_site_record *record = dump->sites[site - snapshot->sites.items];
		const struct gmt_node *line = gmt_callsite_users_line(record->key.callsite);
		bool is_small = site->stranded_bytes >= site->bytes;
		uint64_t key = gmt_hash_word(site->kind * 2 + is_small,
					     line ? (uintptr_t)line->frame : (uintptr_t)record);
		void **slot =
			gmt_map_slot(dump->arena, &by_line, gmt_hash_text(key, site->tag.label));
		if (!slot)
			break;
		if (!*slot) {
			holders.items[holders.count] =
				(struct holder){ .site = record, .is_small = is_small };
			*slot = &holders.items[holders.count++];
		}
		struct holder *holder = *slot;
		holder->share.bytes += site->bytes;
		holder->share.count += site->count;
		holder->share.stranded_bytes += site->stranded_bytes;
	}
	return holders;
}

static uint64_t held_bytes(const struct holder *holder)
{
	return holder->share.bytes;
}

static uint64_t stranded_bytes(const struct holder *holder)
{
	return holder->is_small ? holder->share.stranded_bytes : 0;
}

static void add_largest(struct gmt_failure_record *record, struct holders holders,
			uint64_t (*measure)(const struct holder *holder))
{
	struct holder *best = NULL;
	GMT_EACH(holder, holders) {
		if (!holder->is_listed && measure(holder) > (best ? measure(best) : 0))
			best = holder;
	}
	if (!best)
		return;
	size_t at = record->facts.shares.count++;
	best->is_listed = best->site->always_export = true;
	record->shares[at] = best->share;
	record->share_sites[at] = best->site;
}

static int largest_first(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_nvml_process *)b)->bytes,
			 ((const struct gmt_nvml_process *)a)->bytes);
}

/* Where NVML does not list our pid, its pids are another namespace's, and would name strangers. */
static void add_neighbours(struct gmt_failure_record *record, struct gmt_nvml_reading *reading)
{
	uint64_t own_bytes;
	bool same_pids = gmt_nvml_own_bytes(reading, &own_bytes);
	bool skipped_self = same_pids;
	gmt_sort(reading->processes, reading->process_count, sizeof(reading->processes[0]),
		 largest_first);
	for (size_t i = 0;
	     i < reading->process_count && record->facts.neighbours.count < GMT_MAX_NEIGHBOURS;
	     i++) {
		const struct gmt_nvml_process *process = &reading->processes[i];
		if (!skipped_self && process->bytes == record->facts.total_bytes) {
			skipped_self = true;
			continue;
		}
		if (process->bytes == UINT64_MAX ||
		    (same_pids && process->pid == (uint32_t)getpid()))
			continue;
		char path[64];
		char name[64];
		snprintf(path, sizeof(path), "/proc/%u/comm", process->pid);
		bool named = same_pids && gmt_file_read_start(path, name, sizeof(name)) > 0;
		if (named)
			name[strcspn(name, "\n")] = '\0';
		gmt_ledger_lock();
		record->neighbours[record->facts.neighbours.count++] =
			(struct gmt_neighbour){ process->pid, named ? gmt_intern_text(name) : NULL,
						process->bytes };
		gmt_unlock();
	}
}

static int most_bytes_first(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_site_share *)b)->share.bytes,
			 ((const struct gmt_site_share *)a)->share.bytes);
}

/* Their roles are worked out later, by whoever has the names of their frames. */
static void record_sites(struct gmt_failure_record *record, const struct gmt_dump *dump)
{
	GMT_LIST(struct gmt_site_share) live = { 0 };
	GMT_EACH(site, dump->snapshot.sites) {
		if (site->device == record->gpu->export_index && site->bytes &&
		    gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE)
			GMT_PUSH(dump->arena, live,
				 (struct gmt_site_share){
					 { .bytes = site->bytes,
					   .count = site->count,
					   .idle_bytes = site->idle_bytes },
					 dump->sites[site - dump->snapshot.sites.items] });
	}
	GMT_SORT(live, most_bytes_first);
	gmt_lock();
	if (!record->sites)
		record->sites = gmt_heap_alloc(GMT_MAX_FAILURE_SITES * sizeof(*record->sites));
	gmt_unlock();
	record->facts.sites.count = record->sites ? gmt_min(live.count, GMT_MAX_FAILURE_SITES) : 0;
	for (size_t i = 0; i < record->facts.sites.count; i++) {
		record->sites[i] = live.items[i];
		record->sites[i].site->always_export = true;
	}
}

static void record_state(struct gmt_failure_record *record, const struct gmt_dump *dump)
{
	uint32_t device = record->gpu->export_index;
	struct gmt_breakdown breakdown = gmt_breakdown(&dump->snapshot, device);
	record->facts = (struct gmt_failure){
		.event = record->facts.event,
		.request_bytes = record->latest_request_bytes,
		.has_state = true,
		.was_printed = record->facts.was_printed,
		.in_backward = dump->snapshot.in_backward,
		.total_bytes = breakdown.total_bytes,
		.live_bytes = breakdown.live_bytes,
		.reserve_bytes = breakdown.reserve_bytes,
	};
	GMT_EACH(pool, dump->snapshot.pools) {
		if (pool->device == device)
			record->facts.largest_hole_bytes =
				gmt_max(record->facts.largest_hole_bytes, pool->largest_hole_bytes);
	}
	record_sites(record, dump);
	struct holders holders = find_holders(dump, device);
	for (size_t i = 0; i < GMT_MAX_SHARES; i++)
		add_largest(record, holders,
			    i < GMT_MAX_SHARES - STRANDING_SHARES ? held_bytes : stranded_bytes);

	struct gmt_nvml_reading reading;
	record->facts.device_read = gmt_nvml_read(record->gpu->facts.uuid, &reading);
	if (record->facts.device_read) {
		record->facts.device_free_bytes = reading.free_bytes;
		add_neighbours(record, &reading);
	}
}

void gmt_oom_record_state(const struct gmt_dump *dump)
{
	struct gmt_incidents *incidents = gmt_incidents();
	gmt_ledger_lock();
	for (size_t i = 0; i < incidents->failure_count; i++) {
		struct gmt_failure_record *kept = &incidents->failures[i];
		if (!kept->wants_state || kept->gpu->export_index >= dump->snapshot.devices.count)
			continue;
		struct gmt_failure_record copy = *kept;
		gmt_recent_failed(kept->gpu, kept->facts.event);
		gmt_unlock();
		record_state(&copy, dump);
		gmt_ledger_lock();
		copy.facts.count = kept->facts.count;
		copy.thread = kept->thread;
		copy.waiting_thread = kept->waiting_thread;
		copy.wants_state = false;
		if (kept->callsite == copy.callsite)
			*kept = copy;
	}
	gmt_unlock();
}

struct gmt_failing gmt_oom_failing(void)
{
	struct gmt_failing failing = { 0 };
	gmt_ledger_lock();
	for (size_t i = 0; !failing.thread && i < gmt_incidents()->failure_count; i++) {
		const struct gmt_failure_record *record = &gmt_incidents()->failures[i];
		if (record->waiting_thread && !record->wants_state)
			failing = (struct gmt_failing){ record->waiting_thread, record->pool };
	}
	gmt_unlock();
	return failing;
}

void gmt_oom_record_step(struct gmt_dump *dump, uint64_t thread, const struct gmt_step *step)
{
	struct gmt_incidents *incidents = gmt_incidents();
	gmt_ledger_lock();
	for (size_t i = 0; i < incidents->failure_count; i++) {
		struct gmt_failure_record *record = &incidents->failures[i];
		if (record->waiting_thread != thread)
			continue;
		record->facts.step = *step;
		GMT_EACH(failure, dump->snapshot.failures) {
			if (failure->event == record->facts.event)
				failure->step = *step;
		}
	}
	gmt_unlock();
}

bool gmt_oom_is_waiting(void)
{
	bool is_waiting = false;
	gmt_ledger_lock();
	for (size_t i = 0; i < gmt_incidents()->failure_count; i++)
		is_waiting |= gmt_incidents()->failures[i].wants_state;
	gmt_unlock();
	return is_waiting;
}
