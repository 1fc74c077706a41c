#include "tracer/ledger/retries.h"

#include <stdatomic.h>

#include "tracer/core/collections.h"

static uint64_t collections_seen;

/* A bit for each size of a failed request that any thread may yet repeat. */
static GMT_HOT_DATA _Atomic uint64_t awaited_sizes;
static __thread bool has_just_failed __attribute__((tls_model("initial-exec")));

static uint64_t bit_of(uint64_t bytes)
{
	return UINT64_C(1) << (gmt_hash_word(0, bytes) >> 58);
}

static void note_awaited_sizes(void)
{
	const struct gmt_incidents *incidents = gmt_incidents();
	uint64_t sizes = 0;
	for (size_t i = 0; i < incidents->failure_count; i++) {
		const struct gmt_failure_record *record = &incidents->failures[i];
		if (record->facts.count && record->callsite->retrier)
			sizes |= bit_of(record->latest_request_bytes);
	}
	if (awaited_sizes != sizes)
		awaited_sizes = sizes;
}

GMT_HOT bool gmt_retries_are_awaited(uint64_t bytes)
{
	return has_just_failed || awaited_sizes & bit_of(bytes);
}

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
	has_just_failed = true;
	note_awaited_sizes();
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
	has_just_failed = false;
	note_awaited_sizes();
}
