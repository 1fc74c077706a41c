#include "tracer/pools/rmm_failure.h"

#include "base/log.h"
#include "tracer/core/fork.h"
#include "tracer/cuda/driver.h"
#include "tracer/dump/triggers.h"
#include "tracer/ledger/journal.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/pools/record.h"

/* The thread's latest request, if that failed. Other threads may count in the same record. */
static __thread struct {
	struct gmt_failure_record *record;
	const struct gmt_callsite *callsite;
	uint64_t bytes;
	uint64_t attempts;
} pending __attribute__((tls_model("initial-exec")));

static const struct gmt_node *innermost_line(const struct gmt_callsite *callsite)
{
	const struct gmt_node *node = callsite->node;
	while (node && !node->frame->file)
		node = node->caller;
	return node;
}

/* Whether the line whose request failed is still running, and has called back into its language. */
static bool is_in_callback(const struct gmt_callsite *callsite)
{
	const struct gmt_node *failed = innermost_line(pending.callsite);
	for (const struct gmt_node *node = innermost_line(callsite); node; node = node->caller)
		if (failed && node->caller == failed)
			return true;
	return false;
}

static bool is_retry(const struct gmt_callsite *callsite, uint64_t bytes)
{
	return bytes == pending.bytes &&
	       gmt_callsite_users_line(callsite) == gmt_callsite_users_line(pending.callsite);
}

/* Needs the lock. */
static void withdraw(void)
{
	if (pending.record->callsite == pending.callsite)
		pending.record->facts.count =
			gmt_excess(pending.record->facts.count, pending.attempts);
	gmt_incidents()->changes++;
}

void gmt_rmm_failure_report(const struct gmt_adapter *adapter, uint64_t bytes, uint64_t limit_bytes)
{
	gmt_tracer_start();
	struct gmt_callsite *callsite = gmt_callsite_capture(NULL);
	if (pending.record && is_in_callback(callsite))
		return;
	bool is_again = pending.record && is_retry(callsite, bytes);
	struct gmt_gpu *gpu = gmt_driver_gpu(gmt_driver_current_ordinal());

	gmt_ledger_lock();
	struct gmt_failure_record *record = gmt_pool_enter_failure(adapter, callsite, gpu, bytes);
	if (record && record->pool) {
		record->pool->limit_bytes = limit_bytes;
		record->pool->seen_inside = true;
	}
	/* Another resource of the stack has refused it this time. */
	if (is_again && record != pending.record)
		withdraw();
	if (pending.record && !is_again)
		gmt_incidents()->is_spilling = false;
	bool is_spilling = gmt_incidents()->is_spilling;
	gmt_unlock();

	pending.attempts = is_again && record == pending.record ? pending.attempts + 1 : 1;
	pending.record = record;
	pending.callsite = callsite;
	pending.bytes = bytes;
	gmt_tracer_activate();
	/* A program that spills has thousands of failures, so it is not stopped for each. */
	if (!is_spilling)
		gmt_trigger_out_of_memory(record);
}

GMT_NOINLINE static void settle(uint64_t bytes)
{
	const struct gmt_callsite *callsite = gmt_callsite_capture(NULL);
	if (is_in_callback(callsite))
		return;
	bool is_overcome = is_retry(callsite, bytes);
	gmt_ledger_lock();
	gmt_incidents()->is_spilling = is_overcome;
	if (is_overcome)
		withdraw();
	bool was_printed =
		is_overcome && pending.record->facts.was_printed && !pending.record->facts.count;
	gmt_unlock();
	pending.record = NULL;
	if (was_printed)
		gmt_log("the request that ran out of memory was met when RMM was asked again");
}

void gmt_rmm_failure_settle(uint64_t bytes)
{
	if (pending.record)
		settle(bytes);
}

GMT_AFTER_FORK(reset)
{
	pending.record = NULL;
}
