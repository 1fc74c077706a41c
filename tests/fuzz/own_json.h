/* The reader has Jansson allocate from its arenas. Between these two calls it uses malloc. */
#pragma once

#include <jansson.h>
#include <stdlib.h>

struct json_memory {
	json_malloc_t allocate;
	json_free_t release;
};

static inline struct json_memory begin_own_json(void)
{
	struct json_memory readers;
	json_get_alloc_funcs(&readers.allocate, &readers.release);
	json_set_alloc_funcs(malloc, free);
	return readers;
}

static inline void end_own_json(struct json_memory readers)
{
	json_set_alloc_funcs(readers.allocate, readers.release);
}
