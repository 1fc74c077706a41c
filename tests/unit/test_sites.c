#include <criterion/criterion.h>

#include "tracer/core/heap.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/sites.h"

static struct gmt_origin origin, other_origin;

static struct gmt_account *nested(enum gmt_kind kind, struct gmt_reservoir *pool,
				  struct gmt_reservoir *backs)
{
	return gmt_account_get(
		(struct gmt_account_key){ &origin, gmt_gpu_by_ordinal(0), pool, backs, kind });
}

static struct gmt_account *plain(struct gmt_origin *from, enum gmt_kind kind)
{
	return gmt_account_get((struct gmt_account_key){
		.origin = from, .gpu = gmt_gpu_by_ordinal(0), .kind = kind });
}

Test(accounts, nested_pools_count_each_byte_once)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_reservoir *driver = gmt_gpu_driver_pool(gpu);
	struct gmt_reservoir *cache = gmt_gpu_pool(gpu, GMT_POOL_CACHE, "cache", NULL);
	gmt_account_allocate(nested(GMT_KIND_SEGMENT, NULL, driver), 100);
	gmt_account_allocate(nested(GMT_KIND_SEGMENT, driver, cache), 80);
	gmt_account_allocate(nested(GMT_KIND_TENSOR, cache, NULL), 30);
	gmt_account_allocate(nested(GMT_KIND_BUFFER, driver, NULL), 5);

	cr_expect_eq(gmt_gpu_total(gpu), 100);
	cr_expect_eq(gpu->live_bytes, 35);
	cr_expect(driver->reserved_bytes == 100 && driver->used_bytes == 85);
	cr_expect(cache->reserved_bytes == 80 && cache->used_bytes == 30);
	cr_expect_eq(gmt_clock_events(), 2, "segments are not events");
}

Test(accounts, pool_whose_backing_is_unseen_holds_what_is_carved_from_it)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_reservoir *cache = gmt_gpu_pool(gpu, GMT_POOL_CACHE, "cache", NULL);
	gmt_account_allocate(nested(GMT_KIND_TENSOR, cache, NULL), 30);
	cr_expect_eq(gmt_gpu_total(gpu), 30);
	gmt_account_allocate(nested(GMT_KIND_SEGMENT, NULL, cache), 20);
	cr_expect_eq(gmt_gpu_total(gpu), 30);
	gmt_account_free(nested(GMT_KIND_TENSOR, cache, NULL), 30);
	cr_expect_eq(gmt_gpu_total(gpu), 20);
}

Test(accounts, stream_ordered_pools_are_told_apart_by_handle)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_reservoir *first = gmt_gpu_pool(gpu, GMT_POOL_STREAM_ORDERED, "a", &origin);
	cr_expect_eq(gmt_gpu_pool(gpu, GMT_POOL_STREAM_ORDERED, "b", &origin), first);
	cr_expect_neq(gmt_gpu_pool(gpu, GMT_POOL_STREAM_ORDERED, "a", &other_origin), first);
	cr_expect_str_eq(first->name, "a");
}

Test(accounts, gpu_is_known_by_its_uuid)
{
	const uint8_t uuid[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 255 };
	struct gmt_gpu *gpu = gmt_gpu_by_uuid(uuid);
	gmt_gpu_set_ordinal(gpu, 3);
	cr_expect_str_eq(gpu->facts.uuid, "GPU-00010203-0405-0607-0809-0a0b0c0d0eff");
	cr_expect_eq(gmt_gpu_by_uuid(uuid), gpu);
	cr_expect_eq(gmt_gpu_by_ordinal(3), gpu);
	cr_expect_neq(gmt_gpu_by_ordinal(0), gpu);
}

Test(accounts, memory_on_a_gpu_past_the_limit_is_counted_as_dropped)
{
	struct gmt_account_key key = { .origin = &origin, .gpu = gmt_gpu_by_ordinal(GMT_MAX_GPUS) };
	uint64_t dropped = gmt_heap_dropped();
	cr_expect_null(gmt_account_get(key));
	cr_expect_eq(gmt_heap_dropped(), dropped + 1);
}

Test(accounts, launches_and_frees_separate_occasions)
{
	struct gmt_account *account = plain(&origin, GMT_KIND_TENSOR);
	gmt_account_allocate(account, 1);
	gmt_account_allocate(account, 1);
	cr_expect_eq(account->facts.occasions, 1);
	gmt_clock_count_launch();
	gmt_account_allocate(account, 1);
	cr_expect_eq(account->facts.occasions, 2);
	gmt_account_free(account, 1);
	gmt_account_allocate(account, 1);
	cr_expect_eq(account->facts.occasions, 3);
	cr_expect_eq(account->facts.last_event, 5);
}

Test(accounts, waits_separate_streams_but_not_tensors)
{
	struct gmt_account *tensors = plain(&origin, GMT_KIND_TENSOR);
	struct gmt_account *streams = plain(&origin, GMT_KIND_STREAM);
	for (int i = 0; i < 5; i++) {
		gmt_account_allocate(tensors, 1);
		gmt_account_allocate(streams, 1);
		gmt_clock_count_wait();
	}
	cr_expect_eq(tensors->facts.occasions, 1);
	cr_expect_eq(streams->facts.occasions, 5);
}

static void allocate_between_launches(struct gmt_account *account, int count)
{
	for (; count; count--) {
		gmt_account_allocate(account, 1);
		gmt_clock_count_launch();
	}
}

Test(accounts, piece_of_work_is_one_occasion_unless_it_is_too_long_to_be_one)
{
	static const struct gmt_node line;
	origin.piece = &line;
	struct gmt_account *account = plain(&origin, GMT_KIND_TENSOR);
	allocate_between_launches(account, 30);
	cr_expect_eq(account->facts.occasions, 1);
	gmt_account_allocate(plain(&other_origin, GMT_KIND_TENSOR), 1);
	allocate_between_launches(account, 30);
	cr_expect_eq(account->facts.occasions, 2);
	allocate_between_launches(account, 1000);
	cr_expect_gt(account->facts.occasions, 10);
}

Test(accounts, site_knows_when_its_loop_last_allocated)
{
	struct gmt_account *loop = plain(&other_origin, GMT_KIND_TENSOR);
	struct gmt_account *account = plain(&origin, GMT_KIND_TENSOR);
	struct gmt_site facts;
	struct gmt_history history;
	gmt_account_allocate(loop, 1);
	gmt_account_allocate(account, 1);
	gmt_account_allocate(loop, 1);
	gmt_clock_count_launch();
	gmt_account_read(account, gmt_clock_events(), &facts, &history);
	cr_expect_eq(facts.last_event, 2);
	cr_expect_eq(facts.loop_last_event, 3);
}

Test(accounts, frees_are_summed_for_each_garbage_collection)
{
	struct gmt_account *account = plain(&origin, GMT_KIND_TENSOR);
	const uint64_t collections[] = { 0, 1, 1, 1, 0, 2 };
	for (size_t i = 0; i < GMT_LENGTH(collections); i++) {
		gmt_account_allocate(account, 10);
		gmt_thread.collection = collections[i];
		gmt_account_free(account, 10);
	}
	cr_expect_eq(account->facts.collections, 2);
	cr_expect_eq(account->facts.collected_bytes, 40);
	cr_expect_eq(account->facts.max_collected_bytes, 30);
}

Test(accounts, forked_child_starts_with_none)
{
	gmt_account_allocate(plain(&origin, GMT_KIND_TENSOR), 10);
	gmt_accounts_forget();
	gmt_gpus_forget_usage();
	cr_expect_null(gmt_accounts_first());
	cr_expect_eq(gmt_clock_events(), 0);
	cr_expect_eq(plain(&origin, GMT_KIND_TENSOR)->facts.bytes, 0);
	cr_expect_eq(gmt_gpu_total(gmt_gpu_by_ordinal(0)), 0);
}
