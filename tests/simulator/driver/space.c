#include "driver/space.h"

#include <stdlib.h>
#include <string.h>

void *sim_new(size_t bytes)
{
	void *memory = calloc(1, bytes);
	if (!memory)
		abort();
	return memory;
}

uint64_t sim_round_up(uint64_t bytes, uint64_t step)
{
	return (bytes + step - 1) / step * step;
}

size_t sim_space_seek(const struct sim_space *space, uint64_t address)
{
	size_t low = 0;
	size_t high = space->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (space->ranges[middle].start + space->ranges[middle].bytes <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct sim_range *sim_space_find(const struct sim_space *space, uint64_t address)
{
	size_t i = sim_space_seek(space, address);
	return i < space->count && space->ranges[i].start <= address ? &space->ranges[i] : NULL;
}

void sim_space_put(struct sim_space *space, uint64_t start, uint64_t bytes, void *owner)
{
	if (space->count == space->capacity) {
		space->capacity = 2 * space->capacity + 8;
		struct sim_range *grown = realloc(space->ranges, space->capacity * sizeof(*grown));
		if (!grown)
			abort();
		space->ranges = grown;
	}
	size_t i = sim_space_seek(space, start);
	struct sim_range *slot = &space->ranges[i];
	memmove(slot + 1, slot, (space->count++ - i) * sizeof(*slot));
	*slot = (struct sim_range){ start, bytes, owner };
}

uint64_t sim_space_take(struct sim_space *space, uint64_t bytes, void *owner)
{
	uint64_t start = space->start;
	for (size_t i = 0; i < space->count && space->ranges[i].start - start < bytes; i++)
		start = space->ranges[i].start + space->ranges[i].bytes;
	if (!bytes || bytes > space->start + space->bytes - start)
		return 0;
	sim_space_put(space, start, bytes, owner);
	return start;
}

void sim_space_remove(struct sim_space *space, uint64_t start)
{
	size_t i = sim_space_seek(space, start);
	if (i < space->count && space->ranges[i].start == start)
		memmove(&space->ranges[i], &space->ranges[i + 1],
			(--space->count - i) * sizeof(*space->ranges));
}
