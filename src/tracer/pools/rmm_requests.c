#include "tracer/pools/rmm_requests.h"

#include <errno.h>

#include "tracer/core/table.h"
#include "tracer/ledger/blocks.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/segments.h"
#include "tracer/pools/record.h"
#include "tracer/pools/rmm_failure.h"

/* RMM has no call that gives a pool's free memory back. */
GMT_ADAPTER(adapter) = {
	.name = "rmm",
	.kind = GMT_POOL_ARENA,
};

struct resource {
	uint64_t limit_bytes;
	bool is_elsewhere; /* its memory is pinned, managed, or a block of another framework */
};

/* By address, of those of which there is something to say. */
static struct gmt_table resources;

/* The sizes of the blocks that resources have from one another, and the least there has been. */
static struct gmt_table loans;
static _Atomic uint64_t least_loan_bytes = UINT64_MAX;

static __thread struct {
	uint32_t fills;	      /* that it is inside */
	uint64_t limit_bytes; /* the lowest among the resources that have refused its request */
} thread __attribute__((tls_model("initial-exec")));

void gmt_rmm_made(const void *resource, uint64_t limit_bytes)
{
	int saved_errno = errno;
	gmt_lock();
	struct resource *record =
		limit_bytes ? gmt_table_ensure(&resources, (uintptr_t)resource, sizeof(*record))
			    : gmt_table_find(&resources, (uintptr_t)resource);
	if (record && limit_bytes)
		*record = (struct resource){ .limit_bytes = limit_bytes };
	else if (record)
		gmt_table_remove(&resources, record, sizeof(*record));
	gmt_unlock();
	errno = saved_errno;
}

GMT_NOINLINE void gmt_rmm_grown(const void *resource, uint64_t address)
{
	int saved_errno = errno;
	gmt_lock();
	bool is_elsewhere = gmt_segments_locate(adapter.name, address) == GMT_NONE;
	struct resource *record =
		is_elsewhere ? gmt_table_ensure(&resources, (uintptr_t)resource, sizeof(*record))
			     : NULL;
	if (record)
		record->is_elsewhere = true;
	gmt_unlock();
	errno = saved_errno;
}

bool gmt_rmm_is_filling(void)
{
	return thread.fills;
}

void gmt_rmm_succeeded(uint64_t bytes)
{
	if (!thread.fills)
		gmt_rmm_failure_settle(bytes);
}

/* A pool that has not handed out a block yet is empty, not opaque. */
static void end_fill(const struct gmt_rmm_request *request)
{
	thread.fills--;
	gmt_thread.filling = request->outer_filling;
	gmt_ledger_lock();
	for (size_t i = 0; gmt_gpu_at(i); i++)
		for (struct gmt_pool_record *pool = gmt_gpu_at(i)->pools; pool; pool = pool->next)
			pool->seen_inside |= pool->name == adapter.name;
	gmt_unlock();
}

/* A resource that is being filled may ask again for less, so only the outermost has failed. */
static void on_throw(struct gmt_watch *watch, const char *type)
{
	const struct gmt_rmm_request *request = (struct gmt_rmm_request *)watch;
	if (request->fills)
		end_fill(request);
	if (!gmt_starts_with(type, "N3rmm") || !gmt_ends_with(type, "13out_of_memoryE"))
		return;

	gmt_lock();
	const struct resource *record = gmt_table_find(&resources, (uintptr_t)request->resource);
	struct resource resource = record ? *record : (struct resource){ 0 };
	gmt_unlock();
	if (resource.limit_bytes &&
	    (!thread.limit_bytes || resource.limit_bytes < thread.limit_bytes))
		thread.limit_bytes = resource.limit_bytes;
	if (!thread.fills && !resource.is_elsewhere && request->bytes)
		gmt_rmm_failure_report(&adapter, request->bytes, thread.limit_bytes);
}

void gmt_rmm_request(struct gmt_rmm_request *request, void (*function)(struct gmt_watch *watch))
{
	if (!thread.fills)
		thread.limit_bytes = 0;
	if (request->fills) {
		thread.fills++;
		request->outer_filling = gmt_thread.filling;
		gmt_thread.filling = &adapter;
	}
	request->watch.on_throw = on_throw;
	gmt_throws_watch(&request->watch, function);
	if (request->fills)
		end_fill(request);
}

static uint64_t loan_key(const void *lender, uint64_t address)
{
	return gmt_hash_word(gmt_hash_word(0, (uintptr_t)lender), address);
}

GMT_NOINLINE static void lend(const void *lender, uint64_t address, uint64_t bytes)
{
	int saved_errno = errno;
	gmt_lock();
	uint64_t *loan_bytes = gmt_table_ensure(&loans, loan_key(lender, address), sizeof(bytes));
	if (loan_bytes)
		*loan_bytes = bytes;
	least_loan_bytes = gmt_min(least_loan_bytes, bytes);
	gmt_unlock();
	errno = saved_errno;
}

void gmt_rmm_allocated(const void *resource, uint64_t address, uint64_t bytes)
{
	if (thread.fills) {
		lend(resource, address, bytes);
		return;
	}
	if (gmt_pool_carved(&adapter, address, bytes) == GMT_NONE)
		gmt_rmm_grown(resource, address);
	else
		gmt_rmm_failure_settle(bytes);
}

struct extent {
	uint64_t address;
	uint64_t bytes;
};

static void take_if_inside(const struct gmt_live_block *live, void *data)
{
	const struct extent *loan = data;
	if (live->space == GMT_SPACE_TENSOR && live->key - loan->address < loan->bytes)
		gmt_blocks_take_from(adapter.name, live->key);
}

/* A resource may be destroyed with blocks still in it, which then go untold. */
GMT_NOINLINE static void end_loan(const void *lender, uint64_t address)
{
	gmt_lock();
	uint64_t *loan_bytes = gmt_table_find(&loans, loan_key(lender, address));
	struct extent loan = { address, loan_bytes ? *loan_bytes : 0 };
	if (loan_bytes)
		gmt_table_remove(&loans, loan_bytes, sizeof(*loan_bytes));
	gmt_unlock();
	if (!loan.bytes)
		return;
	gmt_ledger_lock();
	gmt_blocks_visit(take_if_inside, &loan);
	gmt_unlock();
}

void gmt_rmm_freed(const void *resource, uint64_t address, uint64_t bytes)
{
	gmt_pool_freed(&adapter, address);
	if (bytes >= least_loan_bytes)
		end_loan(resource, address);
}
