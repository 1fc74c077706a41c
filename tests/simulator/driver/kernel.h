/* Video memory, and the requests to the kernel driver that get it. */
#pragma once

#include "machine.h"

#define SIM_PAGE_BYTES (2 * SIM_MIB)

struct sim_object {
	unsigned gpu; /* the machine's index, not CUDA's ordinal */
	uint32_t handle;
	uint64_t bytes;
	struct sim_object *next; /* for its owner to use */
};

/* Opens a client, and under it a device and a subdevice for each GPU. */
void sim_kernel_open(void);

/* Rounds up to whole pages. NULL if the GPU is full. */
struct sim_object *sim_object_create(unsigned gpu, uint64_t bytes);
void sim_object_destroy(struct sim_object *object);

/* Asks for host memory, which the tracer must not count. */
void sim_kernel_pin(unsigned gpu, uint64_t bytes);

uint64_t sim_kernel_free_bytes(unsigned gpu);

/* The figure that nvidia-smi would show. Needs no lock. */
SIM_EXPORT uint64_t simProcessBytes(unsigned gpu);
