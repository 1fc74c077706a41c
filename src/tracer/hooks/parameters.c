#include "tracer/hooks/parameters.h"

#include <errno.h>

#include "tracer/core/intern.h"
#include "tracer/core/thread.h"
#include "tracer/cuda/driver.h"

enum { WAYS = GMT_LINE_BYTES / sizeof(uint64_t), SET_BITS = 10, PLACE_BITS = 16 };
enum { MAX_PARAMETERS = 1024, MAX_EXTRA_KEYS = 8 };

/* Each slot has a kernel's handle and its layout's place in one word, and so needs no lock. */
static _Alignas(GMT_LINE_BYTES) _Atomic uint64_t slots[1 << SET_BITS][WAYS];
static atomic_bool has_slots;

/* The layouts, end to end. The first is that of a kernel whose parameters are not known. */
static uint16_t store[1 << PLACE_BITS];
static size_t stored = sizeof(struct gmt_layout) / sizeof(*store);
static const struct gmt_layout unknown = { .naming = GMT_NAMING_PARTIAL };

static const struct gmt_layout *layout_at(uint16_t place)
{
	return place ? (const struct gmt_layout *)&store[place] : &unknown;
}

static uint16_t intern(const struct gmt_layout *head, const struct gmt_parameter *parameters)
{
	uint64_t key = gmt_intern_key(GMT_INTERN_LAYOUT, head->naming);
	for (size_t i = 0; i < head->count; i++)
		key = gmt_hash_word(key, (uint64_t)parameters[i].index << 16 | parameters[i].words);
	size_t bytes = sizeof(*head) + head->count * sizeof(*parameters);

	gmt_lock();
	uint16_t *kept = gmt_intern_get(key);
	if (!kept && stored + bytes / sizeof(*store) <= GMT_LENGTH(store) &&
	    gmt_intern_put(key, &store[stored])) {
		kept = memcpy(&store[stored], head, sizeof(*head));
		memcpy((char *)kept + sizeof(*head), parameters, bytes - sizeof(*head));
		stored += bytes / sizeof(*store);
	}
	gmt_unlock();
	return kept ? (uint16_t)(kept - store) : 0;
}

/* These take their work from a queue in memory, unless it fits in their arguments. */
static bool has_work_queue(const char *name)
{
	return GMT_ANY_OF(gmt_contains, name, "nccl", "nvshmem");
}

/* A launch takes a CUfunction or a CUkernel, and each query rejects the other kind. */
static uint16_t learn(void *kernel)
{
	const char *name = NULL;
	__auto_type ask = GMT_ASK(function_name, &name, kernel) ? gmt_driver.function_parameter
			  : GMT_ASK(kernel_name, &name, kernel) ? gmt_driver.kernel_parameter
								: NULL;
	struct gmt_layout head = { .naming = has_work_queue(name) ? GMT_NAMING_PARTIAL
								  : GMT_NAMING_PLAIN };
	struct gmt_parameter parameters[MAX_PARAMETERS];
	for (size_t index = 0; ask && index < MAX_PARAMETERS; index++) {
		size_t offset;
		size_t bytes;
		CUresult result = ask(kernel, index, &offset, &bytes);
		if (result != CUDA_SUCCESS)
			return result == CUDA_ERROR_INVALID_VALUE ? intern(&head, parameters) : 0;
		size_t words = bytes / sizeof(uint64_t);
		if (head.words + words > GMT_MAX_NAMED_WORDS)
			return 0;
		if (words)
			parameters[head.count++] =
				(struct gmt_parameter){ (uint16_t)index, (uint16_t)words };
		head.words = (uint16_t)(head.words + words);
	}
	return 0;
}

GMT_NOINLINE static const struct gmt_layout *add_layout(_Atomic uint64_t *set, void *kernel)
{
	static _Atomic unsigned evictions;
	int saved_errno = errno;
	uint16_t place = learn(kernel);
	errno = saved_errno;

	size_t way = 0;
	while (way < WAYS && set[way])
		way++;
	if (!((uintptr_t)kernel >> (64 - PLACE_BITS))) {
		set[way < WAYS ? way : evictions++ % WAYS] =
			(uintptr_t)kernel << PLACE_BITS | place;
		has_slots = true;
	}
	return layout_at(place);
}

static inline _Atomic uint64_t *set_of(const void *kernel)
{
	return slots[gmt_hash_word(0, (uintptr_t)kernel) >> (64 - SET_BITS)];
}

/* No branch depends on what it loads, so the launch need not wait for that. */
GMT_HOT void gmt_layout_prefetch(const void *kernel)
{
	__builtin_prefetch(
		&store[(uint16_t)atomic_load_explicit(set_of(kernel), memory_order_relaxed)]);
}

GMT_HOT const struct gmt_layout *gmt_layout_of(void *kernel)
{
	_Atomic uint64_t *set = set_of(kernel);
	for (size_t way = 0; way < WAYS; way++) {
		uint64_t slot = atomic_load_explicit(&set[way], memory_order_acquire);
		if (slot >> PLACE_BITS == (uintptr_t)kernel)
			return layout_at((uint16_t)slot);
	}
	return add_layout(set, kernel);
}

void gmt_layouts_forget(void)
{
	if (!has_slots)
		return;
	for (size_t set = 0; set < GMT_LENGTH(slots); set++)
		for (size_t way = 0; way < WAYS; way++)
			if (atomic_load_explicit(&slots[set][way], memory_order_relaxed))
				slots[set][way] = 0;
}

/* `extra` is a list of keys and values. */
GMT_NOINLINE const void *gmt_arguments_buffer(void **extra, size_t *words)
{
	const void *buffer = NULL;
	const size_t *bytes = NULL;
	for (size_t i = 0; i < MAX_EXTRA_KEYS && extra[2 * i] != CU_LAUNCH_PARAM_END; i++) {
		if (extra[2 * i] == CU_LAUNCH_PARAM_BUFFER_POINTER)
			buffer = extra[2 * i + 1];
		if (extra[2 * i] == CU_LAUNCH_PARAM_BUFFER_SIZE)
			bytes = extra[2 * i + 1];
		if (buffer && bytes) {
			*words = gmt_min(*bytes / sizeof(uint64_t), GMT_MAX_NAMED_WORDS);
			return buffer;
		}
	}
	return NULL;
}
