#include <criterion/criterion.h>

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/ledger/sites.h"

static int64_t observed_bytes;

static void observe(const struct gmt_site_key *key, int64_t bytes)
{
	(void)key;
	observed_bytes += bytes;
}

static void allocate(uint64_t bytes)
{
	static struct gmt_callsite callsite;
	struct gmt_site_key key = { .callsite = &callsite,
				    .gpu = gmt_gpu_by_ordinal(0),
				    .kind = GMT_KIND_BUFFER };
	gmt_site_allocate(gmt_site_get(key), bytes);
}

Test(fork, child_does_not_inherit_losses)
{
	gmt_heap_drop();
	cr_assert_eq(gmt_heap_dropped(), 1);
	gmt_fork_reset();
	cr_expect_eq(gmt_heap_dropped(), 0);
}

Test(fork, child_has_its_own_ledger_and_no_observer)
{
	gmt_sites_observer = observe;
	allocate(512);
	gmt_fork_reset();
	allocate(256);
	cr_expect_eq(observed_bytes, 512);
	cr_expect_eq(gmt_sites_first()->facts.bytes, 256);
}
