/* The frames of Julia's interpreter, which runs a script's top level unless that has a loop. They
 * are not among the return addresses, but in the list of roots that each task keeps. */
#pragma once

#include "base/util.h"

struct gmt_julia_line {
	uintptr_t stack_address; /* of the frame, which may have several lines from macros */
	/* Symbols' names, which are never freed or moved. */
	const char *function;
	const char *file;
	uint32_t line;
};

enum { GMT_JULIA_MAX_PLACES = 8 };

/* Where a task's frames lie in its stack, innermost first. */
struct gmt_julia_places {
	size_t count;
	const void *items[GMT_JULIA_MAX_PLACES];
};

/* `library` is a handle for libjulia-internal. False if it lacks something. */
bool gmt_julia_interpreted_init(void *library, int minor);

/* The lines of the calling task, whose innermost roots are given, innermost first. No lock. */
size_t gmt_julia_interpreted_read(const void *innermost, struct gmt_julia_line *lines, size_t max);

/* The places of the same frames. False if there are too many. */
bool gmt_julia_interpreted_find(const void *innermost, struct gmt_julia_places *places);

/* Hashes the statement that each is at, by its code's address. It reads nothing but the stack. */
uint64_t gmt_julia_interpreted_glance(const struct gmt_julia_places *places, uint64_t seed);
