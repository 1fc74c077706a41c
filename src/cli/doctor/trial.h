/* The small CUDA program that the doctor traces. It is this command, started again with the library
 * preloaded, so that a driver that hangs or crashes cannot take the doctor with it. */
#pragma once

#include "base/util.h"

#define GMT_TRIAL_FLAG "--doctor-trial"
#define GMT_TRIAL_BUFFER_BYTES (2 * GMT_MIB)
/* A context takes about half a GiB, which must not be what pushes someone's job over the edge. */
#define GMT_TRIAL_ROOM_BYTES (4 * GMT_GIB)

enum { GMT_TRIAL_MAX_GPUS = 32 };

enum gmt_trial_stage {
	GMT_TRIAL_UNSTARTED,
	GMT_TRIAL_LOADING,
	GMT_TRIAL_STARTING,
	GMT_TRIAL_ALLOCATING,
	GMT_TRIAL_DONE,
};

/* Shared through a file, and filled in as the trial goes. */
struct gmt_trial {
	enum gmt_trial_stage stage;
	char failure[512]; /* of that stage */
	bool is_preloaded;
	bool is_crowded; /* no GPU had the room, so none was used */
	bool has_libunwind;
	bool has_nvml;
	bool nvml_lists_us;
	uint64_t nvml_bytes;
	int cuda_version;
	int gpu_count;
	int chosen_gpu;
	struct {
		char name[128];
		uint64_t capacity_bytes;
		uint64_t free_bytes; /* UINT64_MAX if unknown */
	} gpus[GMT_TRIAL_MAX_GPUS];
};

/* NULL, with errno, if the file cannot be made or mapped. */
struct gmt_trial *gmt_trial_map(const char *path, bool is_new);

/* The trial's main(). */
int gmt_trial_run(const char *path);
