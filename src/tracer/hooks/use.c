/* The addresses that launches, copies and memsets name, and the calls after which a block can be
 * used without being named. */
#include "tracer/core/probe.h"
#include "tracer/cuda/driver.h"
#include "tracer/dump/triggers.h"
#include "tracer/hooks/handlers.h"
#include "tracer/hooks/parameters.h"
#include "tracer/ledger/namings.h"

enum { HEAD_WORDS = 64 };

GMT_INLINE void end_naming(struct gmt_writing writing, enum gmt_naming naming, bool is_launch,
			   const uint64_t *end)
{
	if (gmt_namings_end(writing, naming, is_launch, end))
		gmt_trigger_batch();
}

GMT_HOT void gmt_after_launch(void *kernel, void **pointers, void **extra)
{
	struct gmt_arguments arguments = gmt_arguments_of(kernel, pointers, extra);
	struct gmt_writing writing = gmt_namings_begin(arguments.words, true);
	if (writing.lane)
		end_naming(writing, arguments.naming, true,
			   gmt_arguments_sift(gmt_namings_room(writing), &arguments));
}

void gmt_after_launches(const CUDA_LAUNCH_PARAMS *launches, size_t count)
{
	for (size_t i = 0; i < count; i++)
		gmt_after_launch(launches[i].function, launches[i].kernelParams, NULL);
}

void gmt_after_unread_launch(void)
{
	struct gmt_writing writing = gmt_namings_begin(0, true);
	if (writing.lane)
		end_naming(writing, GMT_NAMING_PARTIAL, true, gmt_namings_room(writing));
}

void gmt_after_replay(CUgraphExec exec)
{
	struct gmt_writing writing = gmt_namings_begin(1, true);
	if (writing.lane) {
		*gmt_namings_room(writing) = (uintptr_t)exec;
		end_naming(writing, GMT_NAMING_REPLAY, true, gmt_namings_room(writing) + 1);
	}
}

static void name_words(enum gmt_naming naming, const uint64_t *from, size_t words)
{
	struct gmt_writing writing = gmt_namings_begin(words, false);
	if (writing.lane)
		end_naming(writing, naming, false,
			   gmt_namings_sift(gmt_namings_room(writing), from, words));
}

void gmt_after_naming(const void *description, size_t bytes)
{
	const uint64_t *next = description;
	for (size_t left = bytes / sizeof(*next), words; left; left -= words, next += words) {
		words = gmt_min(left, GMT_MAX_NAMED_WORDS);
		name_words(GMT_NAMING_PLAIN, next, words);
	}
}

void gmt_after_copy(uint64_t to, uint64_t from)
{
	gmt_after_naming((uint64_t[]){ to, from }, 2 * sizeof(uint64_t));
}

/* The driver takes any address as a copy's source, whatever the call's name says. Reading managed
 * memory would move it. */
static bool is_on_host(uint64_t address, size_t bytes)
{
	static const CUpointer_attribute which[] = { CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
						     CU_POINTER_ATTRIBUTE_IS_MANAGED };
	unsigned type = 0;
	unsigned managed = 0;
	void *values[] = { &type, &managed };
	if (!GMT_ASK(pointer_attributes, GMT_LENGTH(which), which, values, address) || managed ||
	    (type && type != CU_MEMORYTYPE_HOST))
		return false;
	/* Pageable memory has just been read by the driver, unless the copy was only captured. */
	return (!type && !gmt_graph_counts.captures) ||
	       gmt_probe_readable((const void *)address, bytes);
}

/* Some pools lie so low that two small 32-bit numbers side by side would point into them. */
static bool is_pair_of_numbers(uint64_t word)
{
	return word >> 40 == 0 && (uint32_t)word >> 20 == 0;
}

static uint64_t *sift_stored(uint64_t *to, const uint64_t *from, size_t words, size_t stride)
{
	for (size_t i = 0; i < words; i += stride) {
		uint64_t *next = gmt_namings_sift(to, from + i, 1);
		if (next != to && !is_pair_of_numbers(*to))
			to = next;
	}
	return to;
}

/* Kernels may be about to get an array of pointers. Data that does not begin like one is left
 * alone, and a long array is sampled. */
void gmt_after_upload_of(uint64_t to, uint64_t from, size_t bytes)
{
	gmt_after_copy(to, from);
	size_t words = bytes / sizeof(uint64_t);
	uint64_t head[HEAD_WORDS];
	if (!words || (from | bytes) % sizeof(uint64_t) || !is_on_host(from, bytes) ||
	    sift_stored(head, (const uint64_t *)from, gmt_min(words, HEAD_WORDS), 1) == head)
		return;
	/* An odd stride meets every member of a repeated structure of 2, 4 or 8 words. */
	size_t stride = (words + GMT_MAX_NAMED_WORDS - 1) / GMT_MAX_NAMED_WORDS | 1;
	struct gmt_writing writing = gmt_namings_begin((words + stride - 1) / stride, false);
	if (writing.lane)
		end_naming(writing, GMT_NAMING_STORED, false,
			   sift_stored(gmt_namings_room(writing), (const uint64_t *)from, words,
				       stride));
}

void gmt_after_binding(uint64_t address)
{
	name_words(GMT_NAMING_STORED, &address, 1);
}

void gmt_after_texture(const CUDA_RESOURCE_DESC *resource)
{
	if (resource->resType == CU_RESOURCE_TYPE_LINEAR)
		gmt_after_binding(resource->res.linear.devPtr);
	if (resource->resType == CU_RESOURCE_TYPE_PITCH2D)
		gmt_after_binding(resource->res.pitch2D.devPtr);
}

void gmt_after_export(uint64_t address, uint64_t bytes)
{
	gmt_ledger_lock();
	gmt_use_share(address, bytes);
	gmt_unlock();
}

void gmt_after_export_handle(uint64_t handle)
{
	gmt_ledger_lock();
	const struct gmt_block *block = gmt_blocks_find(GMT_SPACE_HANDLE, handle);
	if (block && block->address)
		gmt_use_share(block->address, block->bytes);
	gmt_unlock();
}
