#include <criterion/criterion.h>

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/sites.h"

static struct gmt_callsite callsite, other_callsite;

static struct gmt_site_record *nested(enum gmt_kind kind, struct gmt_pool_record *pool,
				      struct gmt_pool_record *backs)
{
	return gmt_site_get(
		(struct gmt_site_key){ &callsite, gmt_gpu_by_ordinal(0), pool, backs, kind });
}

static struct gmt_site_record *plain(struct gmt_callsite *from, enum gmt_kind kind)
{
	return gmt_site_get((struct gmt_site_key){
		.callsite = from, .gpu = gmt_gpu_by_ordinal(0), .kind = kind });
}

Test(sites, nested_pools_count_each_byte_once)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_pool_record *driver = gmt_gpu_driver_pool(gpu);
	struct gmt_pool_record *cache = gmt_gpu_pool(gpu, GMT_POOL_CACHE, "cache", NULL);
	gmt_site_allocate(nested(GMT_KIND_SEGMENT, NULL, driver), 100);
	gmt_site_allocate(nested(GMT_KIND_SEGMENT, driver, cache), 80);
	gmt_site_allocate(nested(GMT_KIND_TENSOR, cache, NULL), 30);
	gmt_site_allocate(nested(GMT_KIND_BUFFER, driver, NULL), 5);

	cr_expect_eq(gmt_gpu_total(gpu), 100);
	cr_expect_eq(gpu->live_bytes, 35);
	cr_expect(driver->reserved_bytes == 100 && driver->used_bytes == 85);
	cr_expect(cache->reserved_bytes == 80 && cache->used_bytes == 30);
	cr_expect_eq(gmt_clock_events(), 2, "segments are not events");
}

Test(sites, pool_whose_backing_is_unseen_holds_what_is_carved_from_it)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_pool_record *cache = gmt_gpu_pool(gpu, GMT_POOL_CACHE, "cache", NULL);
	gmt_site_allocate(nested(GMT_KIND_TENSOR, cache, NULL), 30);
	cr_expect_eq(gmt_gpu_total(gpu), 30);
	gmt_site_allocate(nested(GMT_KIND_SEGMENT, NULL, cache), 20);
	cr_expect_eq(gmt_gpu_total(gpu), 30);
	gmt_site_free(nested(GMT_KIND_TENSOR, cache, NULL), 30);
	cr_expect_eq(gmt_gpu_total(gpu), 20);
}

Test(sites, stream_ordered_pools_are_told_apart_by_handle)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_pool_record *first = gmt_gpu_pool(gpu, GMT_POOL_STREAM_ORDERED, "a", &callsite);
	cr_expect_eq(gmt_gpu_pool(gpu, GMT_POOL_STREAM_ORDERED, "b", &callsite), first);
	cr_expect_neq(gmt_gpu_pool(gpu, GMT_POOL_STREAM_ORDERED, "a", &other_callsite), first);
	cr_expect_str_eq(first->name, "a");
}

Test(sites, gpu_is_known_by_its_uuid)
{
	const uint8_t uuid[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 255 };
	struct gmt_gpu *gpu = gmt_gpu_by_uuid(uuid);
	gmt_gpu_set_ordinal(gpu, 3);
	cr_expect_str_eq(gpu->facts.uuid, "GPU-00010203-0405-0607-0809-0a0b0c0d0eff");
	cr_expect_eq(gmt_gpu_by_uuid(uuid), gpu);
	cr_expect_eq(gmt_gpu_by_ordinal(3), gpu);
	cr_expect_neq(gmt_gpu_by_ordinal(0), gpu);
}

Test(sites, memory_on_a_gpu_past_the_limit_is_counted_as_dropped)
{
	struct gmt_site_key key = { .callsite = &callsite,
				    .gpu = gmt_gpu_by_ordinal(GMT_MAX_GPUS) };
	uint64_t dropped = gmt_heap_dropped();
	cr_expect_null(gmt_site_get(key));
	cr_expect_eq(gmt_heap_dropped(), dropped + 1);
}

Test(sites, launches_and_frees_separate_occasions)
{
	struct gmt_site_record *site = plain(&callsite, GMT_KIND_TENSOR);
	gmt_site_allocate(site, 1);
	gmt_site_allocate(site, 1);
	cr_expect_eq(site->facts.bursts, 1);
	gmt_clock_count_launch();
	gmt_site_allocate(site, 1);
	cr_expect_eq(site->facts.bursts, 2);
	gmt_site_free(site, 1);
	gmt_site_allocate(site, 1);
	cr_expect_eq(site->facts.bursts, 3);
	cr_expect_eq(site->facts.last_event, 5);
}

Test(sites, waits_separate_streams_but_not_tensors)
{
	struct gmt_site_record *tensors = plain(&callsite, GMT_KIND_TENSOR);
	struct gmt_site_record *streams = plain(&callsite, GMT_KIND_STREAM);
	for (int i = 0; i < 5; i++) {
		gmt_site_allocate(tensors, 1);
		gmt_site_allocate(streams, 1);
		gmt_clock_count_wait();
	}
	cr_expect_eq(tensors->facts.bursts, 1);
	cr_expect_eq(streams->facts.bursts, 5);
}

static void allocate_between_launches(struct gmt_site_record *site, int count)
{
	for (; count; count--) {
		gmt_site_allocate(site, 1);
		gmt_clock_count_launch();
	}
}

Test(sites, operation_of_work_is_one_occasion_unless_it_is_too_long_to_be_one)
{
	static const struct gmt_node line;
	callsite.operation = &line;
	struct gmt_site_record *site = plain(&callsite, GMT_KIND_TENSOR);
	allocate_between_launches(site, 30);
	cr_expect_eq(site->facts.bursts, 1);
	gmt_site_allocate(plain(&other_callsite, GMT_KIND_TENSOR), 1);
	allocate_between_launches(site, 30);
	cr_expect_eq(site->facts.bursts, 2);
	allocate_between_launches(site, 1000);
	cr_expect_gt(site->facts.bursts, 10);
}

Test(sites, site_knows_when_its_loop_last_allocated)
{
	struct gmt_site_record *loop = plain(&other_callsite, GMT_KIND_TENSOR);
	struct gmt_site_record *site = plain(&callsite, GMT_KIND_TENSOR);
	struct gmt_site facts;
	struct gmt_history history;
	gmt_site_allocate(loop, 1);
	gmt_site_allocate(site, 1);
	gmt_site_allocate(loop, 1);
	gmt_clock_count_launch();
	gmt_site_read(site, gmt_clock_events(), &facts, &history);
	cr_expect_eq(facts.last_event, 2);
	cr_expect_eq(facts.loop_last_event, 3);
}

Test(sites, frees_are_summed_for_each_garbage_collection)
{
	struct gmt_site_record *site = plain(&callsite, GMT_KIND_TENSOR);
	const uint64_t collections[] = { 0, 1, 1, 1, 0, 2 };
	for (size_t i = 0; i < GMT_LENGTH(collections); i++) {
		gmt_site_allocate(site, 10);
		gmt_thread.collection = collections[i];
		gmt_site_free(site, 10);
	}
	cr_expect_eq(site->facts.collections, 2);
	cr_expect_eq(site->facts.collected_bytes, 40);
	cr_expect_eq(site->facts.max_collected_bytes, 30);
}

Test(sites, forked_child_starts_with_none)
{
	gmt_site_allocate(plain(&callsite, GMT_KIND_TENSOR), 10);
	gmt_fork_reset();
	cr_expect_null(gmt_sites_first());
	cr_expect_eq(gmt_clock_events(), 0);
	cr_expect_eq(plain(&callsite, GMT_KIND_TENSOR)->facts.bytes, 0);
	cr_expect_eq(gmt_gpu_total(gmt_gpu_by_ordinal(0)), 0);
}
