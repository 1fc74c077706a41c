/* What a program asks of the dynamic loader, and does while it holds the loader's locks. */
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common.h"
#include "runtime/runtime.h"

static sem_t inside;
static sem_t may_leave;

static void show_error(const char *when)
{
	const char *error = dlerror();
	printf("%s: %s\n", when, error ? error : "no error");
}

static void open_by_run_paths(void)
{
	void *opener = load(scenario_argument(0));
	void *(*open_library)(const char *, int) = find(opener, "open_library");
	fact("by_my_run_path", dlopen("hidden.so", RTLD_NOW) != NULL);
	show_error("mine");
	fact("by_its_run_path", open_library("hidden.so", RTLD_NOW) != NULL);
	fact("by_its_origin", open_library("$ORIGIN/tucked/away.so", RTLD_NOW) != NULL);
	void *deep = open_library("deep.so", RTLD_LAZY | RTLD_DEEPBIND);
	REQUIRE(deep);
	void (*work)(void) = find(deep, "work");
	show_error("deep");
	work();
	fact("missing", open_library("missing.so", RTLD_NOW) != NULL);
	show_error("missing");
	fact("missing_symbol", dlsym(opener, "missing") != NULL);
	show_error("missing symbol");
	fact("itself", dlopen(NULL, RTLD_NOW) != NULL);
	fact("closed", deep && dlclose(deep) == 0);
	fact("still_loaded", open_library("deep.so", RTLD_LAZY | RTLD_NOLOAD) != NULL);
}

/* Each call is the first of its kind, at which the tracer looks something up. */
#define KEEPS_ERROR(call) (dlopen("missing.so", RTLD_NOW), (void)(call), show_error(#call))

static void read_errors_late(void)
{
	void *buffer;
	int waiting;
	CHECK(cudaSetDevice(0));
	KEEPS_ERROR(cudaMalloc(&buffer, MIB));
	KEEPS_ERROR(allocate_and_free());
	KEEPS_ERROR(ioctl(STDIN_FILENO, FIONREAD, &waiting));
	KEEPS_ERROR(signal(SIGINT, SIG_DFL));

	dlopen("missing.so", RTLD_NOW);
	const char *text = dlerror();
	CHECK(cudaFree(buffer));
	printf("kept: %s\n", text);
}

static int stay_inside(struct dl_phdr_info *info, size_t size, void *data)
{
	(void)info;
	(void)size;
	(void)data;
	sem_post(&inside);
	sem_wait(&may_leave);
	return 1;
}

static void *iterate(void *unused)
{
	dl_iterate_phdr(stay_inside, NULL);
	return unused;
}

static void holding_loader_lock(void (*action)(void))
{
	CHECK(sem_init(&inside, 0, 0) || sem_init(&may_leave, 0, 0));
	pthread_t thread = start_thread(iterate, NULL);
	sem_wait(&inside);
	action();
	sem_post(&may_leave);
	join_thread(thread);
}

static void fork_and_allocate(void)
{
	pid_t child = fork();
	if (!child) {
		CUcontext context;
		CUdeviceptr buffer;
		cuInit(0);
		cuDevicePrimaryCtxRetain(&context, 0);
		cuCtxSetCurrent(context);
		find(dlopen(NULL, RTLD_NOW), "puts");
		_exit((int)cuMemAlloc(&buffer, 6 * MIB));
	}
	fact("child", wait_for(child));
}

static void fork_while_locked(void)
{
	if (strcmp(scenario_argument(0), "after-cuda") == 0)
		use_gpu();
	if (strcmp(scenario_argument(0), "after-deepbind") == 0)
		REQUIRE(dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND));
	holding_loader_lock(fork_and_allocate);
}

static void allocate_here(void)
{
	allocate(6 * MIB); /* @while_locked */
}

/* As when a callback of Python's is waiting for the GIL, which the allocating thread holds. */
static void allocate_while_locked(void)
{
	use_gpu();
	allocate_and_free();
	holding_loader_lock(allocate_here);
}

static void exit_in_constructor(void)
{
	use_gpu();
	allocate(6 * MIB); /* @before_plugin */
	load(scenario_argument(0));
}

static void load_plugin(void)
{
	load(scenario_argument(0));
}

/* Another preload may count what passes through it. */
static void call_through_preloads(void)
{
	int waiting;
	void *buffer;
	CUresult (*found)(CUdeviceptr *, size_t) = find(load("libcuda.so.1"), "cuMemAlloc_v2");
	CUdeviceptr address;
	use_gpu();
	allocate(2 * MIB);		     /* @linked */
	CHECK(found(&address, 4 * MIB));     /* @found */
	CHECK(cudaMalloc(&buffer, 6 * MIB)); /* @runtime */
	ioctl(STDIN_FILENO, FIONREAD, &waiting);
	fact("next_is_libc", dlsym(RTLD_NEXT, "puts") == (void *)puts);
	signal(SIGINT, SIG_DFL);
	fact("opened", dlopen("libm.so.6", RTLD_NOW) != NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "open-by-run-paths", open_by_run_paths },
		{ "read-errors-late", read_errors_late },
		{ "fork-while-locked", fork_while_locked },
		{ "allocate-while-locked", allocate_while_locked },
		{ "exit-in-constructor", exit_in_constructor },
		{ "load-plugin", load_plugin },
		{ "call-through-preloads", call_through_preloads },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
