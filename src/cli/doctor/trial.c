#include "cli/doctor/trial.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PROCESSES = 1024 };

struct nvml_memory {
	uint64_t total, free, used;
};

struct nvml_process {
	unsigned pid;
	uint64_t bytes;
	unsigned instances[2];
};

static struct {
	int (*init)(unsigned flags);
	int (*version)(int *version);
	int (*error_name)(int result, const char **name);
	int (*count)(int *count);
	int (*name)(char *name, int room, int device);
	int (*uuid)(unsigned char uuid[16], int device);
	int (*capacity)(size_t *bytes, int device);
	int (*retain)(void **context, int device);
	int (*set_current)(void *context);
	int (*allocate)(uint64_t *address, size_t bytes);
} cuda;

static struct {
	int (*init)(void);
	int (*by_uuid)(const char *uuid, void **device);
	int (*memory)(void *device, struct nvml_memory *memory);
	int (*processes)(void *device, unsigned *count, struct nvml_process *processes);
} nvml;

struct gmt_trial *gmt_trial_map(const char *path, bool is_new)
{
	int fd = open(path, O_RDWR | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : 0), 0600);
	void *trial = MAP_FAILED;
	static const struct gmt_trial empty;
	if (fd < 0)
		return NULL;
	if (!is_new || write(fd, &empty, sizeof(empty)) == sizeof(empty))
		trial = mmap(NULL, sizeof(empty), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	return trial == MAP_FAILED ? NULL : trial;
}

static bool load_driver(struct gmt_trial *trial)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW);
	if (library && (cuda.init = dlsym(library, "cuInit")) &&
	    (cuda.version = dlsym(library, "cuDriverGetVersion")) &&
	    (cuda.error_name = dlsym(library, "cuGetErrorName")) &&
	    (cuda.count = dlsym(library, "cuDeviceGetCount")) &&
	    (cuda.name = dlsym(library, "cuDeviceGetName")) &&
	    (cuda.uuid = dlsym(library, "cuDeviceGetUuid")) &&
	    (cuda.capacity = dlsym(library, "cuDeviceTotalMem_v2")) &&
	    (cuda.retain = dlsym(library, "cuDevicePrimaryCtxRetain")) &&
	    (cuda.set_current = dlsym(library, "cuCtxSetCurrent")) &&
	    (cuda.allocate = dlsym(library, "cuMemAlloc_v2")))
		return true;
	const char *cause = dlerror();
	snprintf(trial->failure, sizeof(trial->failure), "%s",
		 cause ? cause : "a function is missing");
	return false;
}

static bool load_nvml(void)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
	return library && (nvml.init = dlsym(library, "nvmlInit_v2")) &&
	       (nvml.by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID")) &&
	       (nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo")) &&
	       (nvml.processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2")) &&
	       nvml.init() == 0;
}

static bool succeeds(struct gmt_trial *trial, int result)
{
	const char *name = NULL;
	if (result && cuda.error_name(result, &name) == 0 && name)
		snprintf(trial->failure, sizeof(trial->failure), "%s", name);
	else if (result)
		snprintf(trial->failure, sizeof(trial->failure), "error %d", result);
	return !result;
}

/* NULL if NVML does not know it. */
static void *nvml_device(const struct gmt_trial *trial, int device)
{
	unsigned char uuid[16];
	char text[48] = "GPU";
	void *handle;
	if (!trial->has_nvml || cuda.uuid(uuid, device) != 0)
		return NULL;
	for (size_t i = 0, used = strlen(text); i < sizeof(uuid); i++)
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%02x",
					 i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
					 uuid[i]);
	return nvml.by_uuid(text, &handle) == 0 ? handle : NULL;
}

static void describe_gpus(struct gmt_trial *trial)
{
	if (trial->gpu_count > GMT_TRIAL_MAX_GPUS)
		trial->gpu_count = GMT_TRIAL_MAX_GPUS;
	for (int i = 0; i < trial->gpu_count; i++) {
		void *device = nvml_device(trial, i);
		struct nvml_memory memory;
		size_t bytes = 0;
		cuda.name(trial->gpus[i].name, sizeof(trial->gpus[i].name) - 1, i);
		cuda.capacity(&bytes, i);
		trial->gpus[i].capacity_bytes = bytes;
		trial->gpus[i].free_bytes =
			device && nvml.memory(device, &memory) == 0 ? memory.free : UINT64_MAX;
		if (trial->gpus[i].free_bytes > trial->gpus[trial->chosen_gpu].free_bytes)
			trial->chosen_gpu = i;
	}
}

static void read_own_figure(struct gmt_trial *trial)
{
	static struct nvml_process processes[MAX_PROCESSES];
	unsigned count = MAX_PROCESSES;
	void *device = nvml_device(trial, trial->chosen_gpu);
	if (!device || nvml.processes(device, &count, processes) != 0)
		return;
	for (unsigned i = 0; i < count; i++) {
		if (processes[i].pid == (unsigned)getpid() && processes[i].bytes != UINT64_MAX) {
			trial->nvml_lists_us = true;
			trial->nvml_bytes = processes[i].bytes;
		}
	}
}

static int has_name(struct dl_phdr_info *module, size_t size, void *start)
{
	(void)size;
	return gmt_starts_with(gmt_basename(module->dlpi_name), start);
}

/* A small GPU that is mostly free has the room too. */
static bool has_room(const struct gmt_trial *trial)
{
	uint64_t free_bytes = trial->gpus[trial->chosen_gpu].free_bytes;
	return free_bytes >=
	       gmt_min(GMT_TRIAL_ROOM_BYTES, trial->gpus[trial->chosen_gpu].capacity_bytes / 2);
}

/* The buffer is left allocated, for the snapshot at exit to show. */
int gmt_trial_run(const char *path)
{
	struct gmt_trial *trial = gmt_trial_map(path, false);
	void *context;
	uint64_t address;
	if (!trial)
		return 1;
	trial->is_preloaded = dlsym(RTLD_DEFAULT, "gpumemtrace_mark_v1") != NULL;
	trial->stage = GMT_TRIAL_LOADING;
	if (!load_driver(trial))
		return 0;
	trial->stage = GMT_TRIAL_STARTING;
	cuda.version(&trial->cuda_version);
	if (!succeeds(trial, cuda.init(0)) || !succeeds(trial, cuda.count(&trial->gpu_count)) ||
	    !trial->gpu_count)
		return 0;
	trial->has_nvml = load_nvml();
	describe_gpus(trial);
	trial->stage = GMT_TRIAL_ALLOCATING;
	trial->is_crowded = !has_room(trial);
	if (trial->is_crowded || !succeeds(trial, cuda.retain(&context, trial->chosen_gpu)) ||
	    !succeeds(trial, cuda.set_current(context)) ||
	    !succeeds(trial, cuda.allocate(&address, GMT_TRIAL_BUFFER_BYTES)))
		return 0;
	read_own_figure(trial);
	trial->has_libunwind = dl_iterate_phdr(has_name, "libunwind");
	trial->stage = GMT_TRIAL_DONE;
	return 0;
}
