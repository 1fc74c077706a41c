/* A copy of the blocks shows one moment, whatever happens to them while it is made. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/random.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/blocks.h"

enum { KEYS = 20000 };

static struct gmt_callsite callsite;

/* A block's context says which key it is under. */
static struct slot {
	uint64_t address;
	uint64_t bytes; /* 0 if there is no block */
} now[KEYS], then[KEYS];

static struct gmt_block copied[KEYS + 1];
static atomic_bool is_copying;
static _Atomic uint64_t operations;

static void operate(uint64_t keys)
{
	uint32_t key = (uint32_t)random_between(0, keys - 1);
	enum gmt_space space = key % GMT_SPACE_COUNT;
	struct gmt_block taken;
	gmt_lock();
	if (random_one_in(2)) {
		now[key] = (struct slot){ random_word(), random_scale(1, GMT_GIB) };
		struct gmt_site_record *site =
			gmt_site_get((struct gmt_site_key){ .callsite = &callsite,
							    .gpu = gmt_gpu_by_ordinal(0),
							    .kind = GMT_KIND_BUFFER });
		gmt_blocks_add(space, key,
			       (struct gmt_block){ .address = now[key].address,
						   .bytes = now[key].bytes,
						   .context = key,
						   .site = site });
	} else if (now[key].bytes && random_one_in(4)) {
		gmt_blocks_place(gmt_blocks_find(space, key), now[key].address = random_word());
	} else if (gmt_blocks_take(space, key, &taken) && random_one_in(4)) {
		gmt_blocks_restore(space, key, &taken);
	} else {
		now[key].bytes = 0;
	}
	gmt_unlock();
}

static void *keep_operating(void *unused)
{
	for (; is_copying; operations++)
		operate(KEYS);
	return unused;
}

static size_t begin(void)
{
	size_t count = gmt_blocks_count();
	memcpy(then, now, sizeof(now));
	memset(copied, 0, (count + 1) * sizeof(*copied));
	gmt_blocks_begin_copy(copied);
	return count;
}

static bool copy_is_of_then(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct slot *slot = &then[copied[i].context];
		if (!slot->bytes || slot->bytes != copied[i].bytes ||
		    slot->address != copied[i].address)
			return false;
		slot->bytes = 0;
	}
	for (size_t key = 0; key < KEYS; key++)
		if (then[key].bytes)
			return false;
	return !copied[count].site;
}

Test(copies, changes_between_the_two_calls_do_not_show)
{
	for (uint64_t seed = 1; seed <= random_rounds(200); seed++) {
		random_seed(seed);
		uint64_t keys = random_scale(1, 3000);
		size_t count = begin();
		for (uint64_t left = random_scale(1, 3000); left; left--)
			operate(keys);
		gmt_blocks_finish_copy();
		cr_assert(copy_is_of_then(count), "seed %lu", seed);
	}
}

Test(copies, changes_by_another_thread_do_not_show)
{
	random_seed(1);
	for (size_t i = 0; i < 3 * KEYS; i++)
		operate(KEYS);
	for (uint64_t round = 1; round <= random_rounds(30) || operations < 100000; round++) {
		pthread_t thread;
		size_t count = begin();
		is_copying = true;
		cr_assert_eq(pthread_create(&thread, NULL, keep_operating, NULL), 0);
		gmt_blocks_finish_copy();
		is_copying = false;
		pthread_join(thread, NULL);
		cr_assert(copy_is_of_then(count), "round %lu", round);
	}
}
