/* The simulated machine, as the SIMGPU_* variables describe it. README.md lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define SIM_MIB (UINT64_C(1) << 20)
#define SIM_GPU_NAME "Simulated GPU"

enum { SIM_MAX_GPUS = 8, SIM_MAX_NEIGHBOURS = 16, SIM_UUID_BYTES = 16 };

/* Where the driver sends its requests. No open file has a negative number. */
enum { SIM_KERNEL_FD = -195 };

struct sim_neighbour {
	unsigned pid;
	uint64_t bytes;
};

unsigned long sim_setting(const char *variable, unsigned long fallback);
bool sim_setting_is(const char *variable, const char *value);

unsigned sim_machine_gpu_count(void);
uint64_t sim_machine_capacity_bytes(void);
void sim_machine_uuid(unsigned index, unsigned char uuid[SIM_UUID_BYTES]);

/* The other processes on each GPU. */
size_t sim_machine_neighbours(struct sim_neighbour neighbours[SIM_MAX_NEIGHBOURS]);

/* What is in use on each GPU apart from this process: its neighbours, and the GPU's own share. */
uint64_t sim_machine_foreign_bytes(void);
