/* Opens libraries with RTLD_DEEPBIND. The first argument of each scenario is a library. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

enum { THREADS = 4 };

int whose(void)
{
	return 1;
}

static void *open_deeply(const char *name)
{
	void *library = dlopen(name, RTLD_LAZY | RTLD_DEEPBIND);
	require(library != NULL, name);
	return library;
}

static int call(void *library, const char *name)
{
	int (*function)(void) = find(library, name);
	return function();
}

/* How many of the library's mappings are writable. */
static long long count_writable(const char *name)
{
	char line[4096];
	long long count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	REQUIRE(maps);
	while (fgets(line, sizeof(line), maps)) {
		unsigned long start = 0;
		unsigned long end = 0;
		char rights[5] = "";
		// NOLINTNEXTLINE(cert-err34-c)
		if (strstr(line, name) && sscanf(line, "%lx-%lx %4s", &start, &end, rights) == 3)
			count += rights[1] == 'w' ? (long long)(end - start) : 0;
	}
	fclose(maps);
	return count;
}

static void use(void)
{
	void *library = open_deeply(scenario_argument(0));
	CHECK(call(library, "allocate"));
	fact("whose", call(library, "ask_whose"));
	fact("signal_is_default", call(library, "signal_is_default"));
	fact("writable", count_writable("/libdeep_plugin"));
}

static void reload(void)
{
	load("libcuda.so.1");
	for (int i = 0; i < 3; i++) {
		void *library = open_deeply(scenario_argument(0));
		CHECK(call(library, "allocate"));
		CHECK(dlclose(library));
		REQUIRE(!dlopen(scenario_argument(0), RTLD_LAZY | RTLD_NOLOAD));
	}
}

static void open_from_within(void)
{
	void *(*open_library)(const char *, int) =
		find(open_deeply(scenario_argument(0)), "open_library");
	int flags = strcmp(scenario_argument(2), "deep") == 0 ? RTLD_DEEPBIND : 0;
	void *second = open_library(scenario_argument(1), RTLD_LAZY | flags);
	REQUIRE(second);
	CHECK(call(second, "allocate"));
	fact("whose", call(second, "ask_whose"));
}

static void own_allocator(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
	REQUIRE(find(driver, "cuMemAlloc_v2"));
	void *library = open_deeply(scenario_argument(0));
	CHECK(call(library, "dependency_allocate"));
	fact("own_calls", *(int *)find(library, "own_calls"));
}

static void fail_first(void)
{
	static const char *const names[] = { "libnothing.so", "/nowhere/libnothing.so" };
	for (size_t i = 0; i < 100; i++) {
		REQUIRE(!dlopen(names[i % LENGTH(names)], RTLD_NOW | RTLD_DEEPBIND));
		REQUIRE(strstr(dlerror(), "libnothing.so"));
	}
	use();
}

static void *open_and_ask(void *unused)
{
	REQUIRE(call(open_deeply(scenario_argument(0)), "ask_whose") == 2);
	return unused;
}

static void race(void)
{
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, open_and_ask, NULL));
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_join(threads[i], NULL));
	use();
}

static void use_torch(void)
{
	void *lantern = open_deeply(scenario_argument(0));
	void *(*empty)(size_t) = find(lantern, "lantern_empty");
	void *(*backward)(size_t) = find(lantern, "lantern_backward");
	REQUIRE(empty(4 * MIB));    // @tensor
	REQUIRE(backward(2 * MIB)); // @backward
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "use", use },
		{ "reload", reload },
		{ "open_from_within", open_from_within },
		{ "own_allocator", own_allocator },
		{ "fail_first", fail_first },
		{ "race", race },
		{ "use_torch", use_torch },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
