/* A stretch of addresses, and the ranges of it that are taken. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sim_range {
	uint64_t start;
	uint64_t bytes;
	void *owner;
};

struct sim_space {
	uint64_t start;
	uint64_t bytes;
	struct sim_range *ranges; /* in order of address */
	size_t count;
	size_t capacity;
};

/* Zeroed. The simulator gives up when the host itself has no memory left. */
void *sim_new(size_t bytes);

uint64_t sim_round_up(uint64_t bytes, uint64_t step);

/* The lowest range that fits, so that addresses are reused at once. 0 if there is none. */
uint64_t sim_space_take(struct sim_space *space, uint64_t bytes, void *owner);

/* For a range that was chosen elsewhere. */
void sim_space_put(struct sim_space *space, uint64_t start, uint64_t bytes, void *owner);

void sim_space_remove(struct sim_space *space, uint64_t start);

/* The range that holds the address, or NULL. Valid until the space changes. */
const struct sim_range *sim_space_find(const struct sim_space *space, uint64_t address);

/* The index of the first range that ends above the address. */
size_t sim_space_seek(const struct sim_space *space, uint64_t address);
