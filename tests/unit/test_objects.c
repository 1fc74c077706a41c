#include <criterion/criterion.h>

#include "support/random.h"
#include "tracer/ledger/objects.h"

enum { CLIENT = 0x41D00001, OTHER_CLIENT, DEVICE = 1, SUBDEVICE, MEMORY, HANDLES = 24 };

static uint64_t id(uint32_t handle)
{
	return gmt_object_id(CLIENT, handle);
}

static void add_device(void)
{
	gmt_objects_add(id(CLIENT), 0, 0);
	gmt_objects_add(id(DEVICE), id(CLIENT), 0);
	gmt_objects_add(id(SUBDEVICE), id(DEVICE), 0);
}

Test(objects, memory_belongs_to_the_gpu_that_its_subdevice_named)
{
	struct gmt_gpu *named = gmt_gpu_by_ordinal(0), *likely = gmt_gpu_by_ordinal(1);
	add_device();
	gmt_objects_identify(id(SUBDEVICE), named);
	gmt_objects_add(id(MEMORY), id(DEVICE), 100);
	gmt_objects_add(id(MEMORY + 1), id(SUBDEVICE), 100);
	cr_expect_eq(gmt_objects_gpu(id(MEMORY), likely), named);
	cr_expect_eq(gmt_objects_gpu(id(MEMORY + 1), likely), named);
}

Test(objects, memory_awaits_a_site_until_it_is_assigned_or_freed)
{
	add_device();
	cr_expect_not(gmt_objects_await_sites());
	gmt_objects_add(id(MEMORY), id(DEVICE), 100);
	gmt_objects_add(id(MEMORY + 1), id(DEVICE), 100);
	gmt_objects_assign(id(MEMORY), gmt_gpu_by_ordinal(0), NULL);
	cr_expect(gmt_objects_await_sites());
	gmt_objects_free(id(MEMORY + 1));
	cr_expect_not(gmt_objects_await_sites());
}

Test(objects, unnamed_device_keeps_its_first_guess)
{
	struct gmt_gpu *first = gmt_gpu_by_ordinal(0), *second = gmt_gpu_by_ordinal(1);
	add_device();
	gmt_objects_add(id(MEMORY), id(DEVICE), 100);
	gmt_objects_add(id(MEMORY + 1), id(DEVICE), 100);
	cr_expect_eq(gmt_objects_gpu(id(MEMORY), first), first);
	cr_expect_eq(gmt_objects_gpu(id(MEMORY + 1), second), first);
}

Test(objects, memory_counts_from_its_assignment_until_its_free)
{
	static struct gmt_callsite callsite;
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	struct gmt_site_record *site = gmt_site_get((struct gmt_site_key){
		.callsite = &callsite, .gpu = gpu, .kind = GMT_KIND_STREAM });
	add_device();
	gmt_objects_add(id(MEMORY), id(DEVICE), 100);
	gmt_objects_add(id(MEMORY + 1), id(DEVICE), 7);
	cr_expect_eq(gpu->kernel_bytes, 0);

	gmt_objects_assign(id(MEMORY), gpu, site);
	gmt_objects_free(id(MEMORY + 1));
	cr_expect_eq(gpu->facts.source, GMT_SOURCE_KERNEL);
	cr_expect(gmt_gpu_total(gpu) == 100 && site->facts.bytes == 100);
	cr_expect_null(gmt_objects_gpu(id(MEMORY), gpu), "it must not be assigned twice");
	cr_expect_null(gmt_objects_gpu(id(MEMORY + 1), gpu));

	gmt_objects_free(id(DEVICE));
	cr_expect(gmt_gpu_total(gpu) == 0 && site->facts.bytes == 0);
}

Test(objects, client_takes_its_own_memory_even_under_parents_that_were_not_seen)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	uint64_t foreign = gmt_object_id(OTHER_CLIENT, MEMORY);
	gmt_objects_add(id(CLIENT), 0, 0);
	gmt_objects_add(id(MEMORY), id(99), 100);
	gmt_objects_add(foreign, gmt_object_id(OTHER_CLIENT, 99), 7);
	gmt_objects_assign(id(MEMORY), gpu, NULL);
	gmt_objects_assign(foreign, gpu, NULL);
	gmt_objects_free(id(CLIENT));
	cr_expect_eq(gmt_gpu_total(gpu), 7);
}

Test(objects, cycle_of_parents_does_not_hang_a_free)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	add_device();
	gmt_objects_add(id(10), id(11), 0);
	gmt_objects_add(id(11), id(10), 0);
	gmt_objects_add(id(MEMORY), id(10), 100);
	gmt_objects_assign(id(MEMORY), gpu, NULL);
	gmt_objects_free(id(DEVICE));
	cr_expect_eq(gmt_gpu_total(gpu), 100);
}

/* Handle 0 stands for the client. */
static struct node {
	bool exists;
	uint32_t parent;
	uint32_t depth;
	uint64_t bytes;
} nodes[HANDLES];

static void model_free(uint32_t handle)
{
	nodes[handle] = (struct node){ 0 };
	for (uint32_t child = 1; child < HANDLES; child++)
		if (nodes[child].exists && nodes[child].parent == handle)
			model_free(child);
}

Test(objects, total_agrees_with_a_model_under_random_operations)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(0);
	nodes[0].exists = true;
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(20000); round++) {
		uint32_t handle = random_between(1, HANDLES - 1);
		uint32_t parent = random_between(0, HANDLES - 1);
		model_free(handle);
		while (!nodes[parent].exists || nodes[parent].bytes || nodes[parent].depth == 3)
			parent--;
		if (random_one_in(4)) {
			gmt_objects_free(id(handle));
		} else {
			uint64_t bytes = random_one_in(3) ? 0 : random_scale(1, GMT_GIB);
			nodes[handle] =
				(struct node){ true, parent, nodes[parent].depth + 1, bytes };
			gmt_objects_add(id(handle), id(parent ? parent : CLIENT), bytes);
			if (bytes)
				gmt_objects_assign(id(handle), gpu, NULL);
		}
		uint64_t total = 0;
		for (size_t i = 0; i < HANDLES; i++)
			total += nodes[i].bytes;
		cr_assert_eq(gpu->kernel_bytes, total, "round %lu", round);
	}
}
