/* Stands in for libnvidia-ml.so.1. This process's figure is the simulated driver's own count, which
 * owes nothing to the tracer. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, NO_DRIVER = 9 };

/* Above any pid that Linux hands out, so it can be nobody's in this namespace. */
enum { HOST_PID = 5000000, UUID_TEXT_BYTES = 41 };

struct memory {
	uint64_t total;
	uint64_t free;
	uint64_t used;
};

struct process {
	unsigned pid;
	uint64_t bytes;
	unsigned gpu_instance;
	unsigned compute_instance;
};

/* A handle points at its GPU's index. */
static const unsigned indices[SIM_MAX_GPUS] = { 0, 1, 2, 3, 4, 5, 6, 7 };

static uint64_t own_bytes(unsigned index)
{
	static uint64_t (*_Atomic ask)(unsigned);
	void *driver = ask ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (driver)
		ask = (uint64_t(*)(unsigned))dlsym(driver, "simProcessBytes");
	return ask ? ask(index) : 0;
}

SIM_EXPORT int nvmlInit_v2(void);
SIM_EXPORT int nvmlShutdown(void);
SIM_EXPORT int nvmlDeviceGetCount_v2(unsigned *count);
SIM_EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned **device);
SIM_EXPORT int nvmlDeviceGetUUID(const unsigned *device, char *text, unsigned room);
SIM_EXPORT int nvmlDeviceGetHandleByUUID(const char *uuid, const unsigned **device);
SIM_EXPORT int nvmlDeviceGetMemoryInfo(const unsigned *device, struct memory *memory);
SIM_EXPORT int nvmlDeviceGetComputeRunningProcesses_v2(const unsigned *device, unsigned *count,
						       struct process *processes);

int nvmlInit_v2(void)
{
	return sim_setting_is("SIMGPU_NVML", "broken") ? NO_DRIVER : SUCCESS;
}

int nvmlShutdown(void)
{
	return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
	*count = sim_machine_gpu_count();
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned **device)
{
	if (index >= sim_machine_gpu_count())
		return INVALID_ARGUMENT;
	*device = &indices[index];
	return SUCCESS;
}

int nvmlDeviceGetUUID(const unsigned *device, char *text, unsigned room)
{
	unsigned char uuid[SIM_UUID_BYTES];
	if (room < UUID_TEXT_BYTES)
		return INSUFFICIENT_SIZE;
	sim_machine_uuid(*device, uuid);
	int used = snprintf(text, room, "GPU");
	for (int i = 0; i < SIM_UUID_BYTES; i++) {
		bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
		used += snprintf(text + used, room - (unsigned)used, "%s%02x",
				 starts_group ? "-" : "", uuid[i]);
	}
	return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const unsigned **device)
{
	char text[UUID_TEXT_BYTES];
	for (unsigned index = 0; index < sim_machine_gpu_count(); index++) {
		nvmlDeviceGetUUID(&indices[index], text, sizeof(text));
		if (strcmp(text, uuid) == 0)
			return nvmlDeviceGetHandleByIndex_v2(index, device);
	}
	return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(const unsigned *device, struct memory *memory)
{
	memory->total = sim_machine_capacity_bytes();
	memory->used = sim_machine_foreign_bytes() + own_bytes(*device);
	memory->free = memory->total - memory->used;
	return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v2(const unsigned *device, unsigned *count,
					    struct process *processes)
{
	struct sim_neighbour all[SIM_MAX_NEIGHBOURS + 1];
	size_t found = sim_machine_neighbours(all);
	uint64_t bytes = own_bytes(*device);
	unsigned pid = sim_setting_is("SIMGPU_NVML", "container") ? HOST_PID : (unsigned)getpid();
	if (bytes)
		all[found++] = (struct sim_neighbour){ pid, bytes };

	bool fits = found <= *count;
	*count = (unsigned)found;
	for (size_t i = 0; fits && i < found; i++)
		processes[i] = (struct process){ all[i].pid, all[i].bytes, ~0U, ~0U };
	return fits ? SUCCESS : INSUFFICIENT_SIZE;
}
