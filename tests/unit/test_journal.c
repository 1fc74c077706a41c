/* Whoever takes the lock sees the ledger as if each change had been entered when it happened. */
#include <criterion/criterion.h>
#include <pthread.h>

#include "base/clock.h"
#include "support/random.h"
#include "tracer/core/fork.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/blocks.h"
#include "tracer/ledger/journal.h"

enum { CALLSITES = 6, GPUS = 2, ADDRESSES = 300, MAX_ACCOUNTS = 4 * CALLSITES * GPUS };

static const char pools[][8] = { "first", "second" };
static struct gmt_callsite callsites[CALLSITES];

static bool allocate(size_t callsite, uint16_t ordinal, uint64_t address, uint64_t bytes)
{
	return gmt_journal_allocated(&(struct gmt_pool_block){ .pool = pools[0],
							       .kind = GMT_POOL_CACHE,
							       .callsite = &callsites[callsite],
							       .ordinal = ordinal,
							       .address = address,
							       .bytes = bytes });
}

static void forget(void)
{
	gmt_fork_reset();
}

static void add_directly(const struct gmt_pool_block *block, enum gmt_kind kind)
{
	gmt_ledger_lock();
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(block->ordinal);
	bool is_tensor = kind == GMT_KIND_TENSOR;
	struct gmt_site_record *site = gmt_site_get((struct gmt_site_key){
		.callsite = block->callsite,
		.gpu = gpu,
		.pool = is_tensor ? gmt_gpu_pool(gpu, block->kind, block->pool, NULL) : NULL,
		.kind = kind });
	gmt_blocks_add(is_tensor ? GMT_SPACE_TENSOR : GMT_SPACE_ADDRESS, block->address,
		       (struct gmt_block){
			       .address = block->address, .bytes = block->bytes, .site = site });
	gmt_unlock();
}

static void free_directly(const struct gmt_pool_block *block)
{
	gmt_ledger_lock();
	const struct gmt_block *found = gmt_blocks_find(GMT_SPACE_TENSOR, block->address);
	if (found && found->site->key.pool->name == block->pool)
		gmt_blocks_take(GMT_SPACE_TENSOR, block->address, NULL);
	gmt_unlock();
}

/* Addresses are reused while live, freed twice, and freed through the wrong pool. */
static void act(bool through_journal, uint64_t changes_per_buffer)
{
	struct gmt_pool_block block = { .kind = GMT_POOL_CACHE };
	block.pool = pools[random_one_in(8)];
	block.callsite = &callsites[random_between(0, CALLSITES - 1)];
	block.ordinal = (uint16_t)random_between(0, GPUS - 1);
	block.address = random_between(1, ADDRESSES) << 16;
	block.bytes = random_scale(1, GMT_GIB);
	bool frees = random_one_in(2);
	gmt_thread.collection = frees ? random_between(0, 2) : 0;
	if (random_one_in(changes_per_buffer))
		add_directly(&block, GMT_KIND_BUFFER);
	else if (frees && through_journal)
		gmt_journal_freed(block.pool, block.address);
	else if (frees)
		free_directly(&block);
	else if (through_journal)
		gmt_journal_allocated(&block);
	else
		add_directly(&block, GMT_KIND_TENSOR);

	if (random_one_in(3))
		through_journal ? (void)gmt_journal_launched() : gmt_clock_count_launch();
	if (random_one_in(20))
		through_journal ? (void)gmt_journal_waited() : gmt_clock_count_wait();
}

struct outcome {
	uint64_t events;
	size_t block_count;
	size_t site_count;
	struct gmt_site facts[MAX_ACCOUNTS];
	struct gmt_history histories[MAX_ACCOUNTS];
	struct gmt_highs highs[GPUS];
	uint64_t peaks[GPUS];
};

static void play(uint64_t seed, bool through_journal, struct outcome *outcome)
{
	forget();
	random_seed(seed);
	uint64_t changes_per_buffer = random_scale(2, 1000000);
	for (uint64_t left = random_scale(10, 30000); left; left--)
		act(through_journal, changes_per_buffer);

	gmt_ledger_lock();
	memset(outcome, 0, sizeof(*outcome));
	outcome->events = gmt_clock_events();
	if (through_journal)
		cr_assert_eq(gmt_clock_present(), outcome->events);
	outcome->block_count = gmt_blocks_count();
	for (const struct gmt_site_record *from = gmt_sites_first(); from; from = from->next) {
		size_t i = outcome->site_count++;
		gmt_site_read(from, outcome->events, &outcome->facts[i], &outcome->histories[i]);
	}
	for (uint32_t i = 0; i < GPUS; i++) {
		outcome->highs[i] = gmt_gpu_by_ordinal(i)->highs;
		outcome->peaks[i] = gmt_gpu_by_ordinal(i)->facts.peak_live_bytes;
	}
	gmt_unlock();
}

Test(journal, changes_nothing_in_the_books)
{
	static struct outcome direct, journaled;
	for (uint64_t seed = 1; seed <= random_rounds(150); seed++) {
		play(seed, false, &direct);
		play(seed, true, &journaled);
		cr_assert_gt(direct.site_count, 0);
		cr_assert_arr_eq(&direct, &journaled, sizeof(direct), "seed %lu", seed);
	}
}

static void read_frozen(struct outcome *outcome)
{
	size_t i = 0;
	for (struct gmt_site_record *site = NULL; (site = gmt_sites_next_frozen(site)); i++)
		gmt_site_read(site, outcome->events, &outcome->facts[i], &outcome->histories[i]);
	cr_assert_eq(i, outcome->site_count);
}

Test(journal, frozen_sites_stay_as_they_were)
{
	static struct outcome before, after;
	for (uint64_t seed = 1; seed <= random_rounds(60); seed++) {
		struct gmt_arena arena = { 0 };
		play(seed, true, &before);
		after = before;
		cr_assert_eq(gmt_sites_freeze(&arena), before.site_count);
		for (uint64_t left = random_scale(1, 3000); left; left--) {
			act(true, 100);
			if (random_one_in(50))
				gmt_journal_backward((enum gmt_backward_event)random_between(0, 1));
		}
		gmt_journal_enter();
		read_frozen(&after);
		gmt_sites_thaw();
		gmt_arena_finish(&arena);
		cr_assert_arr_eq(&before, &after, sizeof(before), "seed %lu", seed);
	}
}

enum { THREADS = 24, TURNS = 4000, NOISE = 20, SHARED_ADDRESS = 1 << 20, SHARED_BYTES = 1000 };

static pthread_mutex_t allocator = PTHREAD_MUTEX_INITIALIZER;
static uint64_t held_address;

/* Under the allocator's lock, GPU 0 has at most one block, which is freed by whichever thread comes
 * next. The rest is there to make threads run side by side. */
static void *take_turns(void *number)
{
	uint64_t own_address = ((uintptr_t)number + 1) << 32;
	for (uint64_t turn = 0; turn < TURNS; turn++) {
		for (size_t i = 0; i < NOISE; i++) {
			allocate(1, 1, own_address, 1);
			gmt_journal_freed(pools[0], own_address);
		}
		pthread_mutex_lock(&allocator);
		gmt_journal_freed(pools[0], held_address);
		held_address = SHARED_ADDRESS + turn % 2 * SHARED_BYTES;
		bool has_batch = allocate(0, 0, held_address, SHARED_BYTES);
		pthread_mutex_unlock(&allocator);
		if (has_batch || turn % 64 == 0)
			gmt_journal_enter();
	}
	return NULL;
}

Test(journal, keeps_the_order_of_changes_that_pass_between_threads)
{
	pthread_t threads[THREADS];
	for (uintptr_t i = 0; i < THREADS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, take_turns, (void *)i), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	gmt_ledger_lock();
	cr_expect_eq(gmt_gpu_by_ordinal(0)->facts.peak_live_bytes, SHARED_BYTES);
	cr_expect_eq(gmt_gpu_by_ordinal(0)->live_bytes, SHARED_BYTES);
	cr_expect_eq(gmt_gpu_by_ordinal(1)->live_bytes, 0);
	cr_expect_eq(gmt_blocks_count(), 1);
	cr_expect_eq(callsites[0].sites->facts.allocations, THREADS * TURNS);
	cr_expect_eq(callsites[1].sites->facts.allocations, THREADS * TURNS * NOISE);
	gmt_unlock();
}

static void *allocate_a_few(void *unused)
{
	for (uint64_t address = 1; address <= 100; address++)
		allocate(0, 0, address, 1);
	return unused;
}

Test(journal, writing_does_not_wait_for_the_lock, .timeout = 60)
{
	pthread_t thread;
	allocate(0, 0, 1, 1);
	gmt_ledger_lock();
	cr_assert_eq(pthread_create(&thread, NULL, allocate_a_few, NULL), 0);
	pthread_join(thread, NULL);
	cr_expect_eq(gmt_blocks_count(), 1);
	gmt_unlock();

	gmt_ledger_lock();
	cr_expect_eq(gmt_blocks_count(), 100, "and what a thread wrote outlives it");
	gmt_unlock();
}

Test(journal, asks_to_be_entered_seldom_but_before_it_is_full)
{
	size_t requests = 0;
	for (uint64_t address = 1; address <= 100000; address++) {
		size_t entered = gmt_blocks_count();
		bool has_batch = allocate(0, 0, address, 1);
		cr_assert_eq(gmt_blocks_count(), entered);
		requests += has_batch;
		if (has_batch)
			gmt_journal_enter();
	}
	cr_expect_leq(requests, 100);
}

static void *allocate_on_other_gpu(void *unused)
{
	allocate(0, 1, 2, 1);
	return unused;
}

Test(journal, a_site_follows_its_own_gpus_loop)
{
	pthread_t thread;
	allocate(0, 0, 1, 1);
	cr_assert_eq(pthread_create(&thread, NULL, allocate_on_other_gpu, NULL), 0);
	pthread_join(thread, NULL);
	allocate(1, 0, 3, 1);

	gmt_ledger_lock();
	cr_expect_eq(callsites[1].sites->predecessor->key.callsite, &callsites[0]);
	cr_expect_eq(callsites[1].sites->predecessor->key.gpu, gmt_gpu_by_ordinal(0));
	gmt_unlock();
}

Test(journal, a_block_is_as_old_as_its_allocation)
{
	allocate(0, 0, 2, 1);
	gmt_clock_sleep_ms(300);
	uint64_t before_ms = gmt_clock_ms();
	allocate(0, 0, 1, 1);
	uint64_t after_ms = gmt_clock_ms();
	gmt_clock_sleep_ms(1000);

	gmt_ledger_lock();
	uint64_t born_ms = gmt_blocks_find(GMT_SPACE_TENSOR, 1)->born_ms;
	gmt_unlock();
	cr_expect(born_ms + 80 > before_ms && born_ms < after_ms + 80, "%lu is not in %lu to %lu",
		  born_ms, before_ms, after_ms);
}

Test(journal, a_block_that_cannot_be_kept_still_steps_the_clock)
{
	allocate(0, GMT_MAX_GPUS, 1, 1);
	gmt_ledger_lock();
	cr_expect_eq(gmt_blocks_count(), 0);
	cr_expect_eq(gmt_clock_events(), gmt_clock_present());
	gmt_unlock();
}

Test(journal, a_forked_child_starts_with_none_of_it)
{
	allocate(0, 0, 1, 1);
	forget();
	allocate(0, 0, 2, 20);
	gmt_ledger_lock();
	cr_expect_eq(gmt_blocks_count(), 1);
	cr_expect_eq(gmt_gpu_by_ordinal(0)->live_bytes, 20);
	gmt_unlock();
}
