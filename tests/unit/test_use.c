/* Starts, namings and the journal together, against a model that searches everything each time. */
#include <criterion/criterion.h>

#include "base/file.h"
#include "support/random.h"
#include "tracer/core/fork.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/namings.h"
#include "tracer/ledger/replays.h"
#include "tracer/ledger/starts.h"

enum { KEYS = 60, SLOT_BYTES = 4096 };

static const uint64_t base = UINT64_C(0x7f1200000000);
static const char pool[] = "pool";
static struct gmt_callsite callsite;

Test(starts, floor_is_the_highest_start_not_above)
{
	for (uint64_t seed = 0; seed < random_rounds(40); seed++) {
		uint64_t starts[KEYS] = { 0 };
		random_seed(seed);
		gmt_fork_reset();
		for (size_t step = 0; step < 3000; step++) {
			uint64_t *start = &starts[random_between(0, KEYS - 1)];
			uint64_t near = starts[random_between(0, KEYS - 1)];
			uint64_t address =
				(near ^ random_scale(1, GMT_STARTS_LAST)) & GMT_STARTS_LAST;
			uint64_t floor = 0;
			for (size_t i = 0; i < KEYS; i++)
				floor = starts[i] <= address ? gmt_max(floor, starts[i]) : floor;
			cr_assert_eq(gmt_starts_floor(address), floor, "seed %lu", seed);

			address -= address % GMT_START_ALIGNMENT;
			if (*start) {
				gmt_starts_remove(*start);
				*start = 0;
			} else if (gmt_starts_add(address)) {
				cr_assert_neq(address, floor);
				*start = address;
			} else {
				cr_assert_eq(address, floor);
			}
		}
	}
}

static void add_segment(void)
{
	gmt_ledger_lock();
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_site_key key = { .callsite = &callsite,
				    .gpu = gpu,
				    .backs = gmt_gpu_pool(gpu, GMT_POOL_CACHE, pool, NULL),
				    .kind = GMT_KIND_SEGMENT };
	gmt_blocks_add(GMT_SPACE_ADDRESS, base,
		       (struct gmt_block){ .address = base,
					   .bytes = (uint64_t)KEYS * SLOT_BYTES,
					   .site = gmt_site_get(key) });
	gmt_unlock();
}

static void allocate(uint64_t address, uint64_t bytes)
{
	gmt_journal_allocated(&(struct gmt_pool_block){ .pool = pool,
							.address = address,
							.bytes = bytes,
							.callsite = &callsite,
							.kind = GMT_POOL_CACHE });
}

static void launch(enum gmt_naming naming, uint64_t word)
{
	struct gmt_writing writing = gmt_namings_begin(1, true);
	if (!writing.lane)
		abort();
	*gmt_namings_room(writing) = word;
	gmt_namings_end(writing, naming, true, gmt_namings_room(writing) + 1);
}

static struct gmt_block read_block(uint64_t address)
{
	gmt_ledger_lock();
	struct gmt_block block = *gmt_blocks_find(GMT_SPACE_TENSOR, address);
	gmt_unlock();
	return block;
}

/* Addresses are reused many times between two looks, and the rings fill up. */
Test(use, latest_naming_is_exact_however_late_it_is_entered)
{
	for (uint64_t seed = 0; seed < random_rounds(8); seed++) {
		struct gmt_block model[KEYS] = { 0 };
		random_seed(seed);
		gmt_fork_reset();
		add_segment();
		for (size_t step = 0; step < 40000; step++) {
			size_t slot = random_between(0, KEYS - 1);
			struct gmt_block *block = &model[slot];
			uint64_t address = base + slot * SLOT_BYTES;
			uint64_t offset = random_one_in(2) ? 0 : random_between(0, SLOT_BYTES - 1);
			if (!random_one_in(seed % 2 ? 2 : 30)) {
				launch(GMT_NAMING_PLAIN, address + offset);
				if (offset < block->bytes)
					block->used_event = gmt_clock_present();
			} else if (block->bytes) {
				gmt_journal_freed(pool, address);
				block->bytes = 0;
			} else {
				*block = (struct gmt_block){ .bytes = random_between(1,
										     SLOT_BYTES) };
				allocate(address, block->bytes);
				block->born_event = gmt_clock_present();
			}
			bool looks = random_one_in(seed % 4 < 2 ? 50 : 15000) || step == 39999;
			for (size_t i = 0; looks && i < KEYS; i++) {
				if (!model[i].bytes)
					continue;
				struct gmt_block seen = read_block(base + i * SLOT_BYTES);
				cr_assert_eq(seen.born_event, model[i].born_event, "seed %lu",
					     seed);
				cr_assert_eq(seen.used_event, model[i].used_event, "seed %lu",
					     seed);
				cr_assert(gmt_use_is_known(&seen));
			}
		}
	}
}

Test(use, replays_lag_by_a_sixteenth_at_most_until_they_are_settled)
{
	enum { GRAPH = 7 };
	add_segment();
	allocate(base, SLOT_BYTES);
	gmt_ledger_lock();
	gmt_replays_define(GRAPH, 0, (struct gmt_graph_use){ (uint64_t[]){ base + 8 }, 1, false });
	gmt_unlock();
	for (size_t step = 0; step < 5000; step++) {
		launch(GMT_NAMING_REPLAY, GRAPH);
		cr_assert_leq(gmt_clock_present() - read_block(base).used_event,
			      gmt_clock_present() / 16);
	}
	cr_expect_lt(read_block(base).used_event, gmt_clock_present());
	gmt_replays_settle();
	cr_expect_eq(read_block(base).used_event, gmt_clock_present());
}

static uint64_t mapped_pages(void)
{
	char text[128];
	cr_assert_gt(gmt_file_read_start("/proc/self/statm", text, sizeof(text)), 0);
	return strtoull(text, NULL, 10);
}

Test(use, freed_blocks_leave_nothing_behind_at_ever_new_addresses)
{
	enum { BLOCKS = 200000 };
	uint64_t pages = 0;
	add_segment();
	for (uint64_t i = 0; i < BLOCKS; i++) {
		allocate(base + i * 65536, 1);
		gmt_journal_freed(pool, base + i * 65536);
		pages = i == BLOCKS / 4 ? mapped_pages() : pages;
	}
	gmt_journal_enter();
	cr_expect_lt(mapped_pages() - pages, 256);
}

Test(use, destroyed_graphs_leave_nothing_behind)
{
	enum { GRAPHS = 100000 };
	struct gmt_graph_use use = { (uint64_t[]){ base }, 1, false };
	uint64_t pages = 0;
	gmt_ledger_lock();
	for (uint64_t handle = 1; handle <= GRAPHS; handle++) {
		gmt_replays_define(handle, 0, use);
		gmt_replays_define(handle, handle, use);
		gmt_replays_forget(handle);
		pages = pages ? pages : mapped_pages();
	}
	gmt_unlock();
	cr_expect_eq(mapped_pages(), pages, "%lu more pages", mapped_pages() - pages);
}
