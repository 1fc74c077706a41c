#include "support.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FAILED = 99, MAX_PROCESSES = 32, PID_OUTSIDE_CONTAINER = 5000000 };

struct process {
	unsigned pid;
	uint64_t bytes;
	uint64_t instances;
};

static char **arguments;

void require(int holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "the test program failed at: %s\n", what);
	exit(FAILED);
}

void fact(const char *name, long long value)
{
	printf("fact %s %lld\n", name, value);
	fflush(stdout);
}

void *load(const char *library)
{
	void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
	require(handle != NULL, library);
	return handle;
}

void *find(void *handle, const char *symbol)
{
	void *found = dlsym(handle, symbol);
	require(found != NULL, symbol);
	return found;
}

static void state_totals(void)
{
	void *nvml = load("libnvidia-ml.so.1");
	int (*by_index)(unsigned, void **) = find(nvml, "nvmlDeviceGetHandleByIndex_v2");
	int (*get_uuid)(void *, char *, unsigned) = find(nvml, "nvmlDeviceGetUUID");
	int (*list)(void *, unsigned *, struct process *) =
		find(nvml, "nvmlDeviceGetComputeRunningProcesses_v2");
	const char *separator = "";
	void *device;
	printf("fact nvml {");
	for (unsigned index = 0; by_index(index, &device) == 0; index++) {
		char uuid[64];
		struct process processes[MAX_PROCESSES];
		unsigned count = MAX_PROCESSES;
		CHECK(get_uuid(device, uuid, sizeof(uuid)));
		CHECK(list(device, &count, processes));
		for (const struct process *each = processes; each < processes + count; each++) {
			if (each->pid != (unsigned)getpid() && each->pid != PID_OUTSIDE_CONTAINER)
				continue;
			printf("%s\"%s\": %llu", separator, uuid, (unsigned long long)each->bytes);
			separator = ", ";
		}
	}
	printf("}\n");
}

const char *scenario_argument(size_t index)
{
	REQUIRE(arguments[index]);
	return arguments[index];
}

int run_scenario(const struct scenario *scenarios, size_t count, int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < count; i++) {
		if (strcmp(scenarios[i].name, argv[1]) == 0) {
			arguments = argv + 2;
			scenarios[i].run();
			state_totals();
			return EXIT_SUCCESS;
		}
	}
	fprintf(stderr, "%s: no such scenario\n", argv[0]);
	return FAILED;
}
