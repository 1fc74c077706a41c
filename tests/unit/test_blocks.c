/* Blocks, sites and peaks together, against a model that recomputes everything each time. */
#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/ledger/blocks.h"

enum { GPUS = 2, CALLSITES = 3, KINDS = 3, SITES = GPUS * CALLSITES * KINDS, KEYS = 40 };

static const enum gmt_kind kinds[KINDS] = { GMT_KIND_BUFFER, GMT_KIND_STREAM, GMT_KIND_PINNED };
static struct gmt_callsite callsites[CALLSITES];

static struct model {
	struct slot {
		uint64_t bytes; /* 0 if there is no block */
		size_t site;
	} slots[GMT_SPACE_COUNT][KEYS];
	struct gmt_site sites[SITES];
	struct gmt_device gpus[GPUS];
	const struct gmt_callsite *peak_callsites[GPUS];
	size_t count;
} model;

static struct gmt_site_record *site_of(size_t site)
{
	return gmt_site_get((struct gmt_site_key){
		.gpu = gmt_gpu_by_ordinal(site % GPUS),
		.callsite = &callsites[site / GPUS % CALLSITES],
		.kind = kinds[site / GPUS / CALLSITES],
	});
}

static uint64_t bytes_of(size_t gpu, enum gmt_kind kind)
{
	uint64_t bytes = 0;
	for (size_t site = gpu; site < SITES; site += GPUS)
		bytes += kinds[site / GPUS / CALLSITES] == kind ? model.sites[site].bytes : 0;
	return bytes;
}

static void model_remove(struct slot *slot)
{
	if (!slot->bytes)
		return;
	model.sites[slot->site].bytes -= slot->bytes;
	model.sites[slot->site].count--;
	model.count--;
	slot->bytes = 0;
}

static void model_put(struct slot *slot, struct slot block)
{
	*slot = block;
	model.sites[block.site].bytes += block.bytes;
	model.sites[block.site].count++;
	model.count++;

	size_t gpu = block.site % GPUS;
	struct gmt_device *device = &model.gpus[gpu];
	uint64_t live = bytes_of(gpu, GMT_KIND_BUFFER), context = bytes_of(gpu, GMT_KIND_STREAM);
	device->peak_total_bytes = gmt_max(device->peak_total_bytes, live + context);
	device->peak_context_bytes = gmt_max(device->peak_context_bytes, context);
	if (live <= device->peak_live_bytes)
		return;
	device->peak_live_bytes = live;
	model.peak_callsites[gpu] = &callsites[block.site / GPUS % CALLSITES];
	for (size_t site = gpu; site < SITES; site += GPUS) {
		model.sites[site].peak_bytes = model.sites[site].bytes;
		model.sites[site].peak_count = model.sites[site].count;
	}
}

static bool operate(void)
{
	enum gmt_space space = random_between(0, GMT_SPACE_COUNT - 1);
	uint64_t key = random_between(0, KEYS - 1);
	struct slot *slot = &model.slots[space][key];
	struct slot before = *slot;
	model_remove(slot);
	if (random_one_in(2)) {
		struct slot block = { random_scale(1, GMT_GIB), random_between(0, SITES - 1) };
		gmt_blocks_add(
			space, key << 21,
			(struct gmt_block){ .bytes = block.bytes, .site = site_of(block.site) });
		model_put(slot, block);
		model.sites[block.site].allocations++;
		model.sites[block.site].allocated_bytes += block.bytes;
		return true;
	}
	struct gmt_block taken = { 0 };
	bool known = gmt_blocks_take(space, key << 21, &taken);
	if (known && random_one_in(4)) {
		gmt_blocks_restore(space, key << 21, &taken);
		model_put(slot, before);
	}
	return known == (before.bytes != 0) && taken.bytes == before.bytes;
}

static bool site_agrees(size_t site)
{
	const struct gmt_site *expected = &model.sites[site];
	struct gmt_site facts;
	struct gmt_history history;
	gmt_site_read(site_of(site), gmt_clock_events(), &facts, &history);
	return facts.bytes == expected->bytes && facts.count == expected->count &&
	       facts.peak_bytes == expected->peak_bytes &&
	       facts.peak_count == expected->peak_count &&
	       facts.allocations == expected->allocations &&
	       facts.allocated_bytes == expected->allocated_bytes;
}

static bool gpu_agrees(uint32_t ordinal)
{
	const struct gmt_gpu *gpu = gmt_gpu_by_ordinal(ordinal);
	const struct gmt_device *expected = &model.gpus[ordinal];
	return gpu->live_bytes == bytes_of(ordinal, GMT_KIND_BUFFER) &&
	       gpu->context_bytes == bytes_of(ordinal, GMT_KIND_STREAM) &&
	       gmt_gpu_total(gpu) == gpu->live_bytes + gpu->context_bytes &&
	       gpu->facts.peak_live_bytes == expected->peak_live_bytes &&
	       gpu->facts.peak_total_bytes == expected->peak_total_bytes &&
	       gpu->facts.peak_context_bytes == expected->peak_context_bytes &&
	       gpu->peak_callsite == model.peak_callsites[ordinal];
}

static void take_visited(const struct gmt_live_block *live, void *data)
{
	struct slot *slot = &model.slots[live->space][live->key >> 21];
	size_t *mismatches = data;
	*mismatches += slot->bytes != live->block.bytes ||
		       live->block.site != site_of(slot->site) ||
		       !gmt_blocks_take(live->space, live->key, NULL);
	model_remove(slot);
}

static const char *first_disagreement(void)
{
	for (uint64_t left = random_scale(1, 2000); left; left--) {
		if (!operate() || gmt_blocks_count() != model.count)
			return "blocks";
		if (!gpu_agrees(0) || !gpu_agrees(1))
			return "GPU";
		if (!site_agrees(random_between(0, SITES - 1)))
			return "site";
	}
	size_t mismatches = 0;
	gmt_blocks_visit(take_visited, &mismatches);
	if (mismatches || model.count || gmt_blocks_count())
		return "visit";
	for (size_t site = 0; site < SITES; site++)
		if (!site_agrees(site))
			return "site after the visit";
	return NULL;
}

Test(blocks, agree_with_a_model_under_random_operations)
{
	for (uint64_t seed = 1; seed <= random_rounds(300); seed++) {
		gmt_fork_reset();
		memset(&model, 0, sizeof(model));
		random_seed(seed);
		const char *part = first_disagreement();
		cr_assert_null(part, "seed %lu: %s", seed, part);
	}
	cr_expect_eq(gmt_heap_dropped(), 0);
}

Test(blocks, shared_block_goes_with_its_last_reference)
{
	struct gmt_site_record *site = site_of(0);
	struct gmt_block taken;
	gmt_blocks_add(GMT_SPACE_HANDLE, 1, (struct gmt_block){ .bytes = 64, .site = site });
	gmt_blocks_find(GMT_SPACE_HANDLE, 1)->references++;

	cr_assert(gmt_blocks_take(GMT_SPACE_HANDLE, 1, &taken));
	gmt_blocks_restore(GMT_SPACE_HANDLE, 1, &taken);
	cr_assert(gmt_blocks_take(GMT_SPACE_HANDLE, 1, NULL));
	cr_expect_eq(site->facts.bytes, 64);
	cr_assert(gmt_blocks_take(GMT_SPACE_HANDLE, 1, NULL));
	cr_expect_eq(site->facts.bytes, 0);
	cr_expect_null(gmt_blocks_find(GMT_SPACE_HANDLE, 1));
}

Test(blocks, restoring_leaves_a_newer_block_at_that_address_alone)
{
	struct gmt_site_record *site = site_of(0);
	struct gmt_block taken;
	gmt_blocks_add(GMT_SPACE_ADDRESS, 1, (struct gmt_block){ .bytes = 64, .site = site });
	cr_assert(gmt_blocks_take(GMT_SPACE_ADDRESS, 1, &taken));
	gmt_blocks_add(GMT_SPACE_ADDRESS, 1, (struct gmt_block){ .bytes = 8, .site = site });
	gmt_blocks_restore(GMT_SPACE_ADDRESS, 1, &taken);
	cr_expect_eq(site->facts.bytes, 8);
	cr_expect_eq(gmt_blocks_find(GMT_SPACE_ADDRESS, 1)->references, 1);
}

Test(blocks, block_without_an_site_is_not_kept)
{
	gmt_blocks_add(GMT_SPACE_ADDRESS, 1, (struct gmt_block){ .bytes = 64 });
	cr_expect_eq(gmt_blocks_count(), 0);
}
