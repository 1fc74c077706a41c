/* Segments and the blocks carved from them, against a model that is two arrays. */
#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/ledger/blocks.h"
#include "tracer/ledger/segments.h"

/* More segments than the list first has room for. A full one touches the next. */
enum { POOLS = 2, SEGMENTS = 150, CELLS = 4, CELL_BYTES = 512 };

static struct gmt_callsite callsite;

static struct segment {
	uint64_t cells; /* 0 if there is none */
	size_t pool;
	bool carved[CELLS];
} model[SEGMENTS];

static uint64_t address_of(size_t segment, size_t cell)
{
	return GMT_GIB + (segment * CELLS + cell) * CELL_BYTES;
}

static struct gmt_pool_record *pool_at(size_t index)
{
	static const char *const names[POOLS] = { "first", "second" };
	return gmt_gpu_pool(gmt_gpu_by_ordinal(0), GMT_POOL_CACHE, names[index], NULL);
}

static struct gmt_site_record *site_of(size_t pool, enum gmt_kind kind)
{
	return gmt_site_get((struct gmt_site_key){
		.callsite = &callsite,
		.gpu = gmt_gpu_by_ordinal(0),
		.pool = kind == GMT_KIND_TENSOR ? pool_at(pool) : NULL,
		.backs = kind == GMT_KIND_SEGMENT ? pool_at(pool) : NULL,
		.kind = kind,
	});
}

/* It may replace one whose free was not seen. */
static void add_segment(size_t at)
{
	model[at] = (struct segment){ .cells = random_between(1, CELLS),
				      .pool = random_between(0, POOLS - 1) };
	gmt_blocks_add(GMT_SPACE_ADDRESS, address_of(at, 0),
		       (struct gmt_block){ .address = address_of(at, 0),
					   .bytes = model[at].cells * CELL_BYTES,
					   .site = site_of(model[at].pool, GMT_KIND_SEGMENT) });
}

static void operate(void)
{
	size_t at = random_between(0, SEGMENTS - 1);
	size_t cell = random_between(0, CELLS - 1);
	struct segment *segment = &model[at];
	if (!segment->cells || random_one_in(20)) {
		add_segment(at);
	} else if (random_one_in(10)) {
		gmt_blocks_take(GMT_SPACE_ADDRESS, address_of(at, 0), NULL);
		*segment = (struct segment){ 0 };
	} else if (cell < segment->cells && !random_one_in(3)) {
		gmt_blocks_add(
			GMT_SPACE_TENSOR, address_of(at, cell),
			(struct gmt_block){ .address = address_of(at, cell),
					    .bytes = CELL_BYTES,
					    .is_carved = true,
					    .site = site_of(segment->pool, GMT_KIND_TENSOR) });
		segment->carved[cell] = true;
	} else {
		gmt_blocks_take(GMT_SPACE_TENSOR, address_of(at, cell), NULL);
		segment->carved[cell] = false;
	}
}

static const char *disagreement(void)
{
	uint64_t reserved[POOLS] = { 0 };
	uint64_t used[POOLS] = { 0 };
	for (size_t at = 0; at < SEGMENTS; at++) {
		const struct segment *segment = &model[at];
		reserved[segment->pool] += segment->cells * CELL_BYTES;
		for (size_t cell = 0; cell < CELLS; cell++) {
			uint64_t address = address_of(at, cell);
			struct gmt_pool_record *pool =
				cell < segment->cells ? pool_at(segment->pool) : NULL;
			used[segment->pool] += segment->carved[cell] ? CELL_BYTES : 0;
			if (gmt_segments_find(address) != pool ||
			    gmt_segments_find(address + CELL_BYTES - 1) != pool)
				return "the pool of an address";
			for (size_t i = 0; i < POOLS; i++) {
				uint32_t ordinal = pool == pool_at(i) ? 0 : GMT_NONE;
				const char *name = pool_at(i)->name;
				if (gmt_segments_recall(name, address) < ordinal ||
				    gmt_segments_locate(name, address) != ordinal ||
				    gmt_segments_recall(name, address) != ordinal)
					return "what is remembered of an address";
			}
			if (!gmt_blocks_find(GMT_SPACE_TENSOR, address) == segment->carved[cell])
				return "a carved block";
		}
	}
	for (size_t i = 0; i < POOLS; i++)
		if (pool_at(i)->reserved_bytes != reserved[i] || pool_at(i)->used_bytes != used[i])
			return "a pool's totals";
	return gmt_gpu_total(gmt_gpu_by_ordinal(0)) == reserved[0] + reserved[1] ? NULL
										 : "the total";
}

Test(segments, agree_with_a_model_under_random_operations)
{
	for (uint64_t seed = 1; seed <= random_rounds(30); seed++) {
		gmt_fork_reset();
		memset(model, 0, sizeof(model));
		random_seed(seed);
		for (size_t round = 0; round < 40; round++) {
			for (uint64_t left = random_scale(1, 500); left; left--)
				operate();
			const char *part = disagreement();
			cr_assert_null(part, "seed %lu: %s", seed, part);
		}
	}
	cr_expect_eq(gmt_heap_dropped(), 0);
}

Test(segments, only_a_start_removes_one)
{
	struct gmt_segment removed;
	gmt_segments_add((struct gmt_segment){ .address = 4096, .bytes = 64, .pool = pool_at(0) });
	cr_expect_null(gmt_segments_find(4095));
	cr_expect_not(gmt_segments_remove(4095, &removed));
	cr_expect_not(gmt_segments_remove(4097, &removed));
	cr_assert(gmt_segments_remove(4096, &removed));
	cr_expect_eq(removed.bytes, 64);
	cr_expect_null(gmt_segments_find(4096));
}
