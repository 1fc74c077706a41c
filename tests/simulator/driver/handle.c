#include "driver/handle.h"

#include <stdlib.h>

#include "driver/space.h"

static struct sim_space handles[SIM_TYPE_COUNT];

void *sim_handle_create(enum sim_type type, size_t bytes)
{
	void *handle = sim_new(bytes);
	sim_space_put(&handles[type], (uintptr_t)handle, 1, handle);
	return handle;
}

void sim_handle_destroy(enum sim_type type, void *handle)
{
	sim_space_remove(&handles[type], (uintptr_t)handle);
	free(handle);
}

bool sim_handle_is(enum sim_type type, const void *handle)
{
	return sim_space_find(&handles[type], (uintptr_t)handle) != NULL;
}

size_t sim_handle_count(enum sim_type type)
{
	return handles[type].count;
}

void *sim_handle_at(enum sim_type type, size_t index)
{
	return handles[type].ranges[index].owner;
}
