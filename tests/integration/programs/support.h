/* What the test programs share. Each has scenarios, picked by its first argument, and tells the
 * test what it saw in lines of the form "fact NAME JSON". A comment with @name marks a line. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MIB ((size_t)1 << 20)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Ends the program unless a CUDA call succeeds, or unless a condition holds. */
#define CHECK(call) require((call) == 0, #call)
#define REQUIRE(condition) require(!!(condition), #condition)

struct scenario {
	const char *name;
	void (*run)(void);
};

void require(int holds, const char *what);
void fact(const char *name, long long value);

/* Runs the scenario, and then states the fact "nvml": this process's total on each GPU. */
int run_scenario(const struct scenario *scenarios, size_t count, int argc, char **argv);

/* The argument after the scenario's name. */
const char *scenario_argument(size_t index);

/* Loads a library with RTLD_LOCAL, and finds a symbol in one. Both must succeed. */
void *load(const char *library);
void *find(void *handle, const char *symbol);

#ifdef __cplusplus
}
#endif
