/* The driver's opaque handles. Looking one up first lets a stale handle be an error, not a crash.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum sim_type {
	SIM_CONTEXT,
	SIM_GREEN_CONTEXT,
	SIM_STREAM,
	SIM_MODULE,
	SIM_FUNCTION,
	SIM_ARRAY,
	SIM_POOL,
	SIM_PHYSICAL,
	SIM_GRAPH,
	SIM_EXECUTABLE,
	SIM_TYPE_COUNT,
};

void *sim_handle_create(enum sim_type type, size_t bytes);
void sim_handle_destroy(enum sim_type type, void *handle);
bool sim_handle_is(enum sim_type type, const void *handle);

/* For walking over them. Go backwards to destroy some on the way. */
size_t sim_handle_count(enum sim_type type);
void *sim_handle_at(enum sim_type type, size_t index);
