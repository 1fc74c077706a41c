/* The kernels in a real cubin, which is ELF. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SIM_MAX_PARAMETERS = 32, SIM_MAX_ARGUMENT_BYTES = 4096 };

struct sim_signature {
	size_t count;
	struct {
		size_t offset;
		size_t bytes;
	} parameters[SIM_MAX_PARAMETERS];
};

typedef void sim_kernel_visitor(void *data, const char *name, const struct sim_signature *takes);

/* False if the image is no cubin. Like the real driver, it trusts one to be whole. */
bool sim_cubin_read(const char *image, sim_kernel_visitor *visit, void *data);
