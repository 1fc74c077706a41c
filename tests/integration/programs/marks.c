/* Names its steps. It is built as C and as C++, with and without position independence. */
#include <errno.h>
#include <stdio.h>

#include "gpumemtrace.h"
#include "support.h"

#ifdef __cplusplus
extern "C"
#endif
	int
	cudaMalloc(void **address, size_t bytes);

static void keep_one_each_step(void)
{
	char name[16];
	fact("loaded", gpumemtrace_is_loaded());
	gpumemtrace_mark("start");
	for (int step = 0; step < 30; step++) {
		void *buffer;
		CHECK(cudaMalloc(&buffer, 2 * MIB));
		snprintf(name, sizeof(name), "step");
		errno = EDOM;
		gpumemtrace_mark(name);
		REQUIRE(errno == EDOM);
		name[0] = '\0';
	}
	gpumemtrace_mark(NULL);
}

static void use_no_gpu(void)
{
	gpumemtrace_mark("start");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "keep-one-each-step", keep_one_each_step },
		{ "use-no-gpu", use_no_gpu },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
