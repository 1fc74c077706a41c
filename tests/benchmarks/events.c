/* Feeds the library tensors through the call that libtorch's allocator makes, with no allocator
 * behind it, so that all of the time and memory is the library's. host.py runs it. */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uthash.h>

#include "base/util.h"
#include "timing.h"

enum { TEMPORARIES = 256, BLOCK_BYTES = 512, STACK_DEPTH = 32, ON_GPU = 1, MAX_THREADS = 8 };

void report_usage(uintptr_t address, int64_t bytes, size_t allocated, size_t reserved,
		  uint16_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

/* From the simulated driver. The use of a tensor is watched only if its memory came from one. */
static CUdeviceptr memory;

static bool take_memory(void)
{
	CUcontext context;
	return !cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context) &&
	       !cuMemAlloc(&memory, GMT_GIB);
}

static uintptr_t address_of(size_t region, size_t index)
{
	return memory + (region + 1) * 4 * GMT_MIB + index * BLOCK_BYTES;
}

/* Calls the function with a stack as deep as PyTorch's. */
__attribute__((noinline)) static void call_deep(void (*function)(void *), void *data, int depth)
{
	if (depth)
		call_deep(function, data, depth - 1);
	else
		function(data);
	__asm__ volatile("");
}

static void allocate(uintptr_t address)
{
	report_usage(address, BLOCK_BYTES, 0, 0, ON_GPU);
}

static void hold(size_t count)
{
	static size_t held;
	for (; held < count; held++)
		allocate(address_of(MAX_THREADS, held));
}

struct worker {
	pthread_t thread;
	size_t region;
	size_t tensors;
	double gap_s; /* of other work after each tensor */
	double event_s;
};

static inline void replace_tensor(size_t region, size_t index)
{
	uintptr_t address = address_of(region, index % TEMPORARIES);
	report_usage(address, -BLOCK_BYTES, 0, 0, ON_GPU);
	allocate(address);
}

static inline double time_tensor(size_t region, size_t index)
{
	double start = seconds();
	replace_tensor(region, index);
	return seconds() - start;
}

static void churn_flat_out(void *data)
{
	const struct worker *worker = data;
	for (size_t i = 0; i < worker->tensors; i++)
		replace_tensor(worker->region, i);
}

static void churn_at_pace(void *data)
{
	struct worker *worker = data;
	double total_s = 0;
	for (size_t i = 0; i < worker->tensors; i++) {
		total_s += time_tensor(worker->region, i);
		double start = seconds();
		double now = seconds();
		total_s -= now - start; /* what reading the clock costs */
		while (now < start + worker->gap_s)
			now = seconds();
	}
	worker->event_s = total_s / (double)worker->tensors / 2;
}

static void *work(void *data)
{
	const struct worker *worker = data;
	call_deep(worker->gap_s > 0 ? churn_at_pace : churn_flat_out, data, STACK_DEPTH);
	return NULL;
}

/* With a gap, the nanoseconds that one thread spends in one event, waiting included. With none,
 * those that the process needs for one, the service thread's part included. */
static double time_events(size_t threads, size_t tensors, double gap_s)
{
	struct worker workers[MAX_THREADS];
	double event_s = 0;
	double start = seconds();
	for (size_t i = 0; i < threads; i++) {
		workers[i] = (struct worker){ .region = i, .tensors = tensors, .gap_s = gap_s };
		pthread_create(&workers[i].thread, NULL, work, &workers[i]);
	}
	for (size_t i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		event_s += workers[i].event_s / (double)threads;
	}
	return 1e9 * (gap_s > 0 ? event_s : (seconds() - start) / (double)(2 * threads * tensors));
}

static void print_events(const char *name, size_t threads, size_t tensors, double gap_s)
{
	double times[7];
	for (size_t i = 0; i < GMT_LENGTH(times); i++)
		times[i] = time_events(threads, tensors, gap_s);
	printf("%s %f\n", name, median(times, GMT_LENGTH(times)));
}

static void print_clock(void)
{
	enum { READINGS = 1000000 };
	double start = seconds();
	for (size_t i = 0; i < READINGS; i++)
		seconds();
	printf("clock %f\n", (seconds() - start) / READINGS * 1e9);
}

static void print_resident(const char *name)
{
	char line[256] = "";
	FILE *file = fopen("/proc/self/statm", "r");
	if (!file || !fgets(line, sizeof(line), file))
		exit(EXIT_FAILURE);
	fclose(file);
	printf("%s %ld\n", name, strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE));
}

static void print_rehash(size_t count)
{
	struct entry {
		uintptr_t address;
		UT_hash_handle hh;
	} *table = NULL, *entries = calloc(count, sizeof(*entries));
	for (struct entry *entry = entries; entry < entries + count; entry++) {
		entry->address = address_of(0, (size_t)(entry - entries));
		HASH_ADD(hh, table, address, sizeof(entry->address), entry);
	}
	int failed = 0;
	double start = seconds();
	HASH_EXPAND_BUCKETS(hh, table->hh.tbl, failed);
	printf("rehash %f\n", (seconds() - start) * 1e3 + failed);
	HASH_CLEAR(hh, table);
	free(entries);
}

static void print_pause(const char *command)
{
	char pid[16];
	snprintf(pid, sizeof(pid), "%d", (int)getpid());
	pid_t child = vfork(); /* NOLINT: a fork would slow every write that follows */
	if (child == 0) {
		execl(command, command, "dump", "--output", "/dev/null", pid, NULL);
		_exit(EXIT_FAILURE);
	}
	double longest_s = 0;
	int status = -1;
	while (waitpid(child, &status, WNOHANG) == 0) {
		for (size_t i = 0; i < TEMPORARIES; i++) {
			double taken_s = time_tensor(0, i);
			longest_s = taken_s > longest_s ? taken_s : longest_s;
		}
	}
	if (status != 0)
		exit(EXIT_FAILURE);
	printf("pause %f\n", longest_s * 1e3);
}

int main(int argc, char **argv)
{
	/* About what torch.empty() takes. */
	const double gap_s = 3e-6;
	if (argc != 3 || !take_memory())
		return EXIT_FAILURE;
	size_t events = strtoul(argv[2], NULL, 10);

	hold(100000);
	print_events("one", 1, 400000, 0);
	print_events("eight", MAX_THREADS, 50000, 0);
	print_events("one_paced", 1, 30000, gap_s);
	print_events("eight_paced", MAX_THREADS, 30000, gap_s);
	print_clock();
	print_resident("resident_before");
	time_events(1, events / 2, 0);
	print_resident("resident_after");
	hold(1000000);
	print_resident("resident_tenfold");
	print_events("tenfold", 1, 400000, 0);
	print_pause(argv[1]);
	print_rehash(1000000);
	return EXIT_SUCCESS;
}
