#include "tracer/cuda/nvml.h"

#include <pthread.h>
#include <unistd.h>

#include "tracer/loader/dlsym.h"

struct memory {
	uint64_t total;
	uint64_t free;
	uint64_t used;
};

static struct api {
	int (*init)(void);
	int (*device_by_uuid)(const char *uuid, void **device);
	int (*memory)(void *device, struct memory *memory);
	int (*processes)(void *device, unsigned *count, struct gmt_nvml_process *processes);
} api;

static const struct gmt_import imports[] = {
	{ "nvmlInit_v2", offsetof(struct api, init) },
	{ "nvmlDeviceGetHandleByUUID", offsetof(struct api, device_by_uuid) },
	{ "nvmlDeviceGetMemoryInfo", offsetof(struct api, memory) },
	{ "nvmlDeviceGetComputeRunningProcesses_v2", offsetof(struct api, processes) },
};

static bool is_ready;

static void load(void)
{
	is_ready = gmt_dl_load("libnvidia-ml.so.1", imports, GMT_LENGTH(imports), &api) &&
		   api.init() == 0;
}

bool gmt_nvml_read(const char *uuid, struct gmt_nvml_reading *reading)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);

	void *device;
	struct memory memory;
	if (!is_ready || api.device_by_uuid(uuid, &device) != 0 || api.memory(device, &memory) != 0)
		return false;
	unsigned count = GMT_NVML_MAX_PROCESSES;
	reading->used_bytes = memory.used;
	reading->free_bytes = memory.free;
	reading->process_count = api.processes(device, &count, reading->processes) == 0 ? count : 0;
	return true;
}

bool gmt_nvml_own_bytes(const struct gmt_nvml_reading *reading, uint64_t *bytes)
{
	for (size_t i = 0; i < reading->process_count; i++) {
		if (reading->processes[i].pid == (uint32_t)getpid()) {
			*bytes = reading->processes[i].bytes;
			return *bytes != UINT64_MAX;
		}
	}
	return false;
}
