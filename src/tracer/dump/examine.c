#include "tracer/dump/examine.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/breakdown.h"
#include "base/file.h"
#include "tracer/core/memo.h"
#include "tracer/core/thread.h"
#include "tracer/hooks/nvml.h"
#include "tracer/ledger/incidents.h"

enum { PINNING_SHARES = 4 };

static uint64_t held_bytes(const struct gmt_site *site)
{
	return gmt_kind_category(site->kind) == GMT_CATEGORY_UNCHARGED ? 0 : site->bytes;
}

/* A site is small only if it holds no more than it pins. */
static uint64_t pinned_bytes(const struct gmt_site *site)
{
	return site->pinning_bytes >= site->bytes ? site->pinning_bytes : 0;
}

static bool is_listed(const struct gmt_failure_record *record, const struct gmt_account *account)
{
	for (size_t i = 0; i < record->facts.shares.count; i++)
		if (record->share_accounts[i] == account)
			return true;
	return false;
}

static void add_largest(struct gmt_failure_record *record, const struct gmt_collection *collection,
			uint64_t (*measure)(const struct gmt_site *site))
{
	const struct gmt_snapshot *snapshot = &collection->snapshot;
	const struct gmt_site *best = NULL;
	GMT_EACH(site, snapshot->sites) {
		if (site->device == record->gpu->export_index &&
		    measure(site) > (best ? measure(best) : 0) &&
		    !is_listed(record, collection->accounts[site - snapshot->sites.items]))
			best = site;
	}
	if (!best)
		return;
	size_t at = record->facts.shares.count++;
	record->shares[at] = (struct gmt_share){ 0, best->bytes, best->count, best->pinning_bytes };
	record->share_accounts[at] = collection->accounts[best - snapshot->sites.items];
	record->share_accounts[at]->always_export = true;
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
	qsort(reading->processes, reading->process_count, sizeof(reading->processes[0]),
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
		gmt_lock();
		record->neighbours[record->facts.neighbours.count++] =
			(struct gmt_neighbour){ process->pid, named ? gmt_memo_text(name) : NULL,
						process->bytes };
		gmt_unlock();
	}
}

static void examine(struct gmt_failure_record *record, const struct gmt_collection *collection)
{
	uint32_t device = record->gpu->export_index;
	struct gmt_breakdown breakdown = gmt_breakdown(&collection->snapshot, device);
	record->facts = (struct gmt_failure){
		.event = record->facts.event,
		.request_bytes = record->latest_request_bytes,
		.examined = true,
		.total_bytes = breakdown.total_bytes,
		.live_bytes = breakdown.live_bytes,
		.reserve_bytes = breakdown.reserve_bytes,
	};
	GMT_EACH(pool, collection->snapshot.pools) {
		if (pool->device == device)
			record->facts.largest_hole_bytes =
				gmt_max(record->facts.largest_hole_bytes, pool->largest_hole_bytes);
	}
	for (size_t i = 0; i < GMT_MAX_SHARES; i++)
		add_largest(record, collection,
			    i < GMT_MAX_SHARES - PINNING_SHARES ? held_bytes : pinned_bytes);

	struct gmt_nvml_reading reading;
	record->facts.device_read = gmt_nvml_read(record->gpu->facts.uuid, &reading);
	if (record->facts.device_read) {
		record->facts.device_free_bytes = reading.free_bytes;
		add_neighbours(record, &reading);
	}
}

void gmt_examine_failures(const struct gmt_collection *collection)
{
	struct gmt_incidents *incidents = gmt_incidents();
	gmt_lock();
	for (size_t i = 0; i < incidents->failure_count; i++) {
		struct gmt_failure_record *kept = &incidents->failures[i];
		if (!kept->wants_examination ||
		    kept->gpu->export_index >= collection->snapshot.devices.count)
			continue;
		struct gmt_failure_record copy = *kept;
		gmt_unlock();
		examine(&copy, collection);
		gmt_lock();
		copy.facts.count = kept->facts.count;
		copy.thread = kept->thread;
		copy.wants_examination = false;
		if (kept->origin == copy.origin)
			*kept = copy;
	}
	gmt_unlock();
}
