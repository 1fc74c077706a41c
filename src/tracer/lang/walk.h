/* A breadth-first search of a runtime's objects for those that hold blocks' addresses.
 *
 * It only reads, through the kernel, and calls nothing of the runtime's. So it needs none of its
 * locks, cannot fault, and runs no collection or finalizer. The price is that a running program may
 * change what is being read: a reader must take any word to be arbitrary, and still end. */
#pragma once

#include "base/arena.h"

enum { GMT_WALK_MAX_RANK = 8, GMT_WALK_PATH_BYTES = 160, GMT_WALK_MAX_CHAIN = 64 };

/* How an object holds a block, from the weakest claim to the strongest. */
enum gmt_claim {
	GMT_CLAIM_NONE,
	GMT_CLAIM_QUEUED,   /* only to free it later */
	GMT_CLAIM_POSSIBLE, /* through words that may be stale */
	GMT_CLAIM_CERTAIN,
};

struct gmt_wanted {
	uint64_t address;
	uint64_t bytes;
	size_t index;  /* the caller's */
	bool is_array; /* a package's finalizer frees it */
	enum gmt_claim claim;
	uint32_t step; /* that holds it */
	uint64_t edge; /* to the address within that */
};

/* An object, and how it was first reached. What `edge` and `type` mean is up to the reader. */
struct gmt_step_to {
	uintptr_t object;
	uint64_t edge;
	uint32_t from; /* GMT_NONE for a root */
	uint8_t round; /* in which it is looked into */
	uint8_t type;
};

struct gmt_walk {
	struct gmt_arena *arena;
	uint64_t deadline_ms;
	GMT_LIST(struct gmt_wanted) wanted; /* by address */
	/* With either, a block that was not found may still be held. */
	bool has_gaps;
	bool lacks_roots;
	/* Two of the causes of gaps. */
	bool was_late;
	bool was_full;

	GMT_LIST(struct gmt_step_to) steps;
	uint32_t *visited;
	struct gmt_page_copy *pages;
	size_t certain_count;
	bool is_over;
	int pid;
	void *reader;
};

/* An array as its language would show it. */
struct gmt_array {
	char path[GMT_WALK_PATH_BYTES];
	char dtype[32]; /* empty if it and the shape are not known */
	size_t rank;
	uint64_t shape[GMT_WALK_MAX_RANK];
};

struct gmt_walker {
	void (*add_roots)(struct gmt_walk *walk);
	void (*look_into)(struct gmt_walk *walk, uint32_t step);
	void (*describe)(struct gmt_walk *walk, const struct gmt_wanted *wanted,
			 struct gmt_array *array);
	uint8_t rounds;
};

/* For a walk that has its first three members. False if nothing can be read. */
bool gmt_walk_run(struct gmt_walk *walk, const struct gmt_walker *walker);

/* These give zeroes for what cannot be read. */
bool gmt_walk_read(struct gmt_walk *walk, void *to, uintptr_t from, size_t bytes);
uint64_t gmt_walk_word(struct gmt_walk *walk, uintptr_t object, size_t index);
void gmt_walk_text(struct gmt_walk *walk, char *to, size_t room, uintptr_t from);

/* Whether it could be an object, and has not been added. */
bool gmt_walk_is_new(const struct gmt_walk *walk, uintptr_t object);
/* A step is never looked into in an earlier round than the one that it comes from. */
void gmt_walk_add(struct gmt_walk *walk, struct gmt_step_to step);

struct gmt_wanted *gmt_walk_block_at(const struct gmt_walk *walk, uint64_t address);
/* Does nothing unless the address is in a wanted block that has only weaker claims. */
void gmt_walk_claim(struct gmt_walk *walk, uint64_t address, uint32_t step, uint64_t edge,
		    enum gmt_claim claim);

/* The steps from a root to this one. The middle of a longer chain becomes one GMT_NONE. */
size_t gmt_walk_chain(const struct gmt_walk *walk, uint32_t step,
		      uint32_t chain[GMT_WALK_MAX_CHAIN]);

/* Adds to the path, which ends in "..." once it is full. */
void gmt_array_put(struct gmt_array *array, const char *format, ...) GMT_PRINTF(2, 3);
