#include "tracer/lang/walk.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

/* At most 48 MiB of steps, 16 MiB of slots and 32 MiB of copies, touched only as they are used. */
enum { MAX_STEPS = 1 << 21, SLOT_BITS = 22, PAGE_BYTES = 4096, PAGES = 8192 };
enum { STEPS_PER_LOOK_AT_CLOCK = 1024, ADDRESS_BITS = 48, CHAIN_END = GMT_WALK_MAX_CHAIN / 2 };
enum { NEIGHBOURHOOD_BYTES = 256, LEAST_OBJECT_BYTES = 16 };

struct gmt_page_copy {
	uintptr_t start;
	bool is_readable;
	char bytes[PAGE_BYTES];
};

static bool is_late(struct gmt_walk *walk)
{
	if (!walk->is_over && gmt_clock_ms() >= walk->deadline_ms)
		walk->is_over = walk->has_gaps = walk->was_late = true;
	return walk->is_over;
}

static bool copy(const struct gmt_walk *walk, void *to, uintptr_t from, size_t bytes)
{
	struct iovec local = { to, bytes };
	struct iovec remote = { (void *)from, bytes };
	return process_vm_readv(walk->pid, &local, 1, &remote, 1, 0) == (ssize_t)bytes;
}

/* Reading managed memory would move it off the GPU, so blocks are left alone. */
static const char *page_at(struct gmt_walk *walk, uintptr_t address)
{
	uintptr_t start = address & -(uintptr_t)PAGE_BYTES;
	struct gmt_page_copy *page = &walk->pages[start / PAGE_BYTES % PAGES];
	if (page->start != start) {
		if (gmt_walk_block_at(walk, address))
			return NULL;
		is_late(walk);
		page->start = start;
		page->is_readable = copy(walk, page->bytes, start, PAGE_BYTES);
	}
	return page->is_readable ? page->bytes : NULL;
}

bool gmt_walk_read(struct gmt_walk *walk, void *to, uintptr_t from, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		const char *page = page_at(walk, from + done);
		size_t offset = (from + done) % PAGE_BYTES;
		size_t part = gmt_min(bytes - done, PAGE_BYTES - offset);
		if (!page) {
			memset(to, 0, bytes);
			return false;
		}
		memcpy((char *)to + done, page + offset, part);
		done += part;
	}
	return true;
}

uint64_t gmt_walk_word(struct gmt_walk *walk, uintptr_t object, size_t index)
{
	uint64_t word;
	gmt_walk_read(walk, &word, object + index * sizeof(word), sizeof(word));
	return word;
}

void gmt_walk_text(struct gmt_walk *walk, char *to, size_t room, uintptr_t from)
{
	size_t length = 0;
	while (length + 1 < room && gmt_walk_read(walk, &to[length], from + length, 1) &&
	       to[length])
		length++;
	to[length] = '\0';
}

/* Neighbours are met together, so their slots share a cache line. */
static uint32_t *slot_of(const struct gmt_walk *walk, uintptr_t object)
{
	size_t slot =
		object / NEIGHBOURHOOD_BYTES * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS);
	slot ^= object % NEIGHBOURHOOD_BYTES / LEAST_OBJECT_BYTES;
	while (walk->visited[slot] && walk->steps.items[walk->visited[slot] - 1].object != object)
		slot = (slot + 1) % (1U << SLOT_BITS);
	return &walk->visited[slot];
}

bool gmt_walk_is_new(const struct gmt_walk *walk, uintptr_t object)
{
	return object > PAGE_BYTES && !(object >> ADDRESS_BITS) && object % sizeof(void *) == 0 &&
	       !*slot_of(walk, object);
}

void gmt_walk_add(struct gmt_walk *walk, struct gmt_step_to step)
{
	if (!gmt_walk_is_new(walk, step.object))
		return;
	if (walk->steps.count == MAX_STEPS) {
		walk->has_gaps = walk->was_full = true;
		return;
	}
	if (step.from != GMT_NONE)
		step.round = (uint8_t)gmt_max(step.round, walk->steps.items[step.from].round);
	uint32_t *slot = slot_of(walk, step.object);
	walk->steps.items[walk->steps.count++] = step;
	*slot = (uint32_t)walk->steps.count;
}

struct gmt_wanted *gmt_walk_block_at(const struct gmt_walk *walk, uint64_t address)
{
	size_t low = 0;
	size_t high = walk->wanted.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		struct gmt_wanted *wanted = &walk->wanted.items[middle];
		if (address < wanted->address)
			high = middle;
		else if (address - wanted->address >= wanted->bytes)
			low = middle + 1;
		else
			return wanted;
	}
	return NULL;
}

void gmt_walk_claim(struct gmt_walk *walk, uint64_t address, uint32_t step, uint64_t edge,
		    enum gmt_claim claim)
{
	struct gmt_wanted *wanted = gmt_walk_block_at(walk, address);
	if (!wanted || wanted->claim >= claim)
		return;
	wanted->claim = claim;
	wanted->step = step;
	wanted->edge = edge;
	walk->certain_count += claim == GMT_CLAIM_CERTAIN;
	walk->is_over |= walk->certain_count == walk->wanted.count;
}

size_t gmt_walk_chain(const struct gmt_walk *walk, uint32_t step,
		      uint32_t chain[GMT_WALK_MAX_CHAIN])
{
	size_t depth = 0;
	for (uint32_t at = step; at != GMT_NONE; at = walk->steps.items[at].from)
		depth++;
	size_t count = gmt_min(depth, GMT_WALK_MAX_CHAIN);
	for (size_t level = depth; level-- > 0; step = walk->steps.items[step].from) {
		if (depth - level <= CHAIN_END)
			chain[count - (depth - level)] = step;
		else if (level < CHAIN_END)
			chain[level] = step;
	}
	if (depth > count)
		chain[CHAIN_END - 1] = GMT_NONE;
	return count;
}

void gmt_array_put(struct gmt_array *array, const char *format, ...)
{
	size_t length = strlen(array->path);
	size_t room = sizeof(array->path) - length;
	va_list arguments;
	va_start(arguments, format);
	if ((size_t)vsnprintf(array->path + length, room, format, arguments) >= room)
		memcpy(array->path + sizeof(array->path) - sizeof("..."), "...", sizeof("..."));
	va_end(arguments);
}

bool gmt_walk_run(struct gmt_walk *walk, const struct gmt_walker *walker)
{
	char byte;
	walk->pid = getpid();
	walk->visited = gmt_arena_alloc(walk->arena, 1U << SLOT_BITS, sizeof(*walk->visited));
	walk->pages = gmt_arena_alloc(walk->arena, PAGES, sizeof(*walk->pages));
	if (!walk->visited || !walk->pages || !GMT_RESERVE(walk->arena, walk->steps, MAX_STEPS) ||
	    !copy(walk, &byte, (uintptr_t)walk, 1))
		return false;
	walker->add_roots(walk);
	for (uint8_t round = 0; round < walker->rounds; round++) {
		for (uint32_t i = 0; i < walk->steps.count && !walk->is_over; i++) {
			if (walk->steps.items[i].round == round)
				walker->look_into(walk, i);
			if (i % STEPS_PER_LOOK_AT_CLOCK == 0)
				is_late(walk);
		}
	}
	walk->has_gaps |= walk->arena->failed;
	return true;
}
