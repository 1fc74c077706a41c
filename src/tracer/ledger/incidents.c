#include "tracer/ledger/incidents.h"

#include "tracer/core/adapter.h"
#include "tracer/core/fork.h"
#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/frees.h"

static struct gmt_incidents incidents;

struct gmt_incidents *gmt_incidents(void)
{
	return &incidents;
}

static void blame_block(struct gmt_bad_free_record *record, const struct gmt_block *block,
			enum gmt_misuse misuse)
{
	record->facts.misuse = misuse;
	record->facts.bytes = block->bytes;
	record->allocation = block->site->key.callsite;
}

static void find_enclosing(const struct gmt_live_block *live, void *data)
{
	struct gmt_bad_free_record *record = data;
	uint64_t offset = record->facts.address - live->block.address;
	if (live->block.address && offset < live->block.bytes &&
	    live->block.site->key.kind != GMT_KIND_SEGMENT)
		blame_block(record, &live->block,
			    offset ? GMT_MISUSE_INTERIOR : GMT_MISUSE_WRONG_CALL);
}

static void explain(struct gmt_bad_free_record *record)
{
	const struct gmt_past_free *past = gmt_frees_recall(record->facts.address);
	if (!past) {
		gmt_blocks_visit(find_enclosing, record);
		return;
	}
	record->facts.misuse = past->swept ? GMT_MISUSE_SWEPT : GMT_MISUSE_DOUBLE;
	record->facts.bytes = past->bytes;
	record->allocation = past->allocation;
	record->first_free = past->callsite;
}

void gmt_incidents_bad_free(uint64_t key, const struct gmt_block *known,
			    struct gmt_callsite *callsite)
{
	incidents.changes++;
	for (size_t i = 0; i < incidents.bad_free_count; i++) {
		if (incidents.bad_frees[i].callsite == callsite) {
			incidents.bad_frees[i].facts.count++;
			return;
		}
	}
	if (incidents.bad_free_count == GMT_LENGTH(incidents.bad_frees)) {
		gmt_note_locked("there were bad frees from more stacks than are listed");
		return;
	}
	struct gmt_bad_free_record *record = &incidents.bad_frees[incidents.bad_free_count++];
	*record = (struct gmt_bad_free_record){ .facts = { .address = key, .count = 1 },
						.callsite = callsite };
	if (known)
		blame_block(record, known, GMT_MISUSE_WRONG_CALL);
	else
		explain(record);
}

struct gmt_failure_record *gmt_incidents_failed(struct gmt_callsite *callsite, struct gmt_gpu *gpu,
						uint64_t bytes)
{
	if (!gpu)
		return NULL;
	gmt_piles_note_failure();
	struct gmt_failure_record *record = NULL;
	struct gmt_failure_record *spare = NULL;
	for (size_t i = 0; i < incidents.failure_count; i++) {
		struct gmt_failure_record *other = &incidents.failures[i];
		if (!other->facts.count)
			spare = other;
		else if (other->callsite == callsite && other->gpu == gpu)
			record = other;
	}
	if (!record && !spare && incidents.failure_count < GMT_LENGTH(incidents.failures))
		spare = &incidents.failures[incidents.failure_count++];
	if (!record && spare) {
		record = spare;
		*record = (struct gmt_failure_record){ .facts.request_bytes = bytes,
						       .facts.event = gmt_clock_events(),
						       .callsite = callsite,
						       .gpu = gpu,
						       .sites = spare->sites };
	}
	if (!record) {
		gmt_note_locked("requests ran out of memory at more stacks than are listed");
		return NULL;
	}
	record->facts.count++;
	record->thread = &gmt_thread;
	record->latest_request_bytes = bytes;
	gpu->used = true;
	incidents.changes++;
	return record;
}

/* A retry comes from another place inside the allocator, so only the user's line is the same. */
void gmt_incidents_succeeded(const struct gmt_callsite *callsite, uint64_t bytes)
{
	for (size_t i = 0; i < incidents.failure_count; i++) {
		struct gmt_failure_record *record = &incidents.failures[i];
		if (record->thread != &gmt_thread)
			continue;
		record->thread = NULL;
		bool same_request =
			record->latest_request_bytes == bytes ||
			(callsite->adapter && callsite->adapter == record->callsite->adapter);
		if (same_request && gmt_callsite_users_line(callsite) ==
					    gmt_callsite_users_line(record->callsite)) {
			record->facts.count = 0;
			incidents.changes++;
		}
		if (record->callsite->adapter && record->callsite->adapter->may_spill)
			incidents.is_spilling = !record->facts.count;
	}
}

void gmt_incidents_mark(const char *name)
{
	uint64_t live_bytes = 0;
	for (size_t i = 0; gmt_gpu_at(i); i++)
		live_bytes += gmt_gpu_at(i)->live_bytes;

	struct gmt_mark *mark = incidents.marks;
	while (mark < incidents.marks + incidents.mark_count && strcmp(mark->name, name) != 0)
		mark++;
	if (mark == incidents.marks + GMT_LENGTH(incidents.marks)) {
		gmt_note_locked("marks had more than 128 names, and the later ones are not listed");
		return;
	}
	if (mark == incidents.marks + incidents.mark_count) {
		incidents.mark_count++;
		*mark = (struct gmt_mark){ .name = gmt_intern_text(name),
					   .first_live_bytes = live_bytes };
	}
	mark->count++;
	mark->last_live_bytes = live_bytes;
	incidents.changes++;
}

GMT_AFTER_FORK(reset)
{
	incidents.bad_free_count = incidents.failure_count = incidents.mark_count = 0;
}
