#include "tracer/ledger/retries.h"

#include "tracer/core/collections.h"

static uint64_t collections_seen;

/* A first attempt has the stack of the earlier first attempts, and a later one does not. */
static struct gmt_failure_record *first_attempt(const struct gmt_callsite *callsite, uint64_t bytes)
{
	struct gmt_incidents *incidents = gmt_incidents();
	for (size_t i = 0; i < incidents->failure_count; i++) {
		struct gmt_failure_record *record = &incidents->failures[i];
		if (record->facts.count && record->callsite != callsite &&
		    record->callsite->retrier == callsite->retrier &&
		    record->latest_request_bytes == bytes)
			return record;
	}
	return NULL;
}

struct gmt_failure_record *gmt_retries_failed(struct gmt_callsite *callsite, struct gmt_gpu *gpu,
					      uint64_t bytes, bool *is_grave)
{
	struct gmt_failure_record *record =
		callsite->retrier ? first_attempt(callsite, bytes) : NULL;
	*is_grave = record && collections_seen != gmt_collections_count();
	collections_seen = gmt_collections_count();
	if (!record)
		record = gmt_incidents_failed(callsite, gpu, bytes);
	/* The next request from this line is another one, not a retry. */
	if (record && callsite->retrier)
		record->thread = NULL;
	return record;
}

void gmt_retries_succeeded(const struct gmt_callsite *callsite, uint64_t bytes)
{
	struct gmt_failure_record *record =
		callsite->retrier ? first_attempt(callsite, bytes) : NULL;
	if (record) {
		record->facts.count--;
		gmt_incidents()->changes++;
	}
	gmt_incidents_succeeded(callsite, bytes);
}
