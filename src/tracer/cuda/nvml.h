/* NVML, the library behind nvidia-smi. It is loaded only when the kernel driver cannot be
 * observed or a request has failed, since starting it takes some 17 ms. Never with the lock held.
 */
#pragma once

#include "base/util.h"

enum { GMT_NVML_MAX_PROCESSES = 128 };

struct gmt_nvml_reading {
	uint64_t used_bytes; /* by all processes */
	uint64_t free_bytes;
	size_t process_count;
	struct gmt_nvml_process {
		uint32_t pid;
		uint64_t bytes; /* UINT64_MAX if NVML does not know */
		uint32_t instances[2];
	} processes[GMT_NVML_MAX_PROCESSES];
};

bool gmt_nvml_read(const char *uuid, struct gmt_nvml_reading *reading);

/* False if this process is not listed with a figure, as in a container or under WSL 2. */
bool gmt_nvml_own_bytes(const struct gmt_nvml_reading *reading, uint64_t *bytes);
