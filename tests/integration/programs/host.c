/* A C program that is linked to nothing of CUDA's or C++'s, and loads plugins that are. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

static long call(void *plugin, const char *function)
{
	return ((long (*)(void))find(plugin, function))();
}

static void probe_loader(void)
{
	fact("stale_error_at_start", dlerror() != NULL);
	fact("finds_driver", dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") != NULL);
	const char *reason = dlerror();
	fact("reason_names_symbol", reason && strstr(reason, "cuMemAlloc_v2"));
	fact("finds_runtime", dlsym(RTLD_DEFAULT, "cudaMalloc") != NULL);
	fact("finds_nonsense", dlsym(RTLD_DEFAULT, "no_such_symbol") != NULL);
	fact("reason_for_nonsense", dlerror() != NULL);
	fact("next_is_libc", dlsym(RTLD_NEXT, "puts") == (void *)puts);
	fact("driver_is_loaded", dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL);

	void *plugin = load(scenario_argument(0));
	fact("plugin_finds_itself", call(plugin, "finds_itself"));
	fact("plugin_next_skips_itself", call(plugin, "next_skips_itself"));

	void *driver = load("libcuda.so.1");
	dlerror();
	fact("finds_hooked", dlsym(driver, "cuMemAlloc_v2") != NULL);
	fact("error_after_hooked", dlerror() != NULL);
	call(plugin, "allocate");
	fact("error_after_allocating", dlerror() != NULL);
}

static void unwind_in_plugin(void)
{
	void *plugin = load(scenario_argument(0));
	call(plugin, "allocate");
	fact("caught", call(plugin, "throws"));
	fact("caught_from_call_once", call(plugin, "throws_in_call_once"));
	fact("destroyed_by_cancel", call(plugin, "cancels_thread"));
	fact("destroyed_by_exit", call(plugin, "exits_thread"));
}

/* The second is likely to get the first one's addresses, and its frames have other sizes. */
static void replace_plugin(void)
{
	void *runtime = load("libcudart.so.13");
	for (size_t i = 0; i < 4; i++) {
		void *plugin = load(scenario_argument(i % 2));
		call(plugin, "allocate"); /* @into_plugin */
		CHECK(dlclose(plugin));
	}
	fact("mallocs", call(runtime, "simRuntimeMallocs"));
}

static void use_two_runtimes(void)
{
	void *older = load(scenario_argument(0));
	void *newer = load(scenario_argument(1));
	call(older, "allocate");
	call(newer, "allocate");
	call(newer, "allocate");
	fact("older", call(load("libcudart.so.12"), "simRuntimeMallocs"));
	fact("newer", call(load("libcudart.so.13"), "simRuntimeMallocs"));
}

static void use_two_global_runtimes(void)
{
	REQUIRE(dlopen("libcudart.so.13", RTLD_NOW | RTLD_GLOBAL));
	use_two_runtimes();
}

/* Such a library binds to libc's dlsym and to its own runtime, and so passes every hook by. */
static void bind_deeply(void)
{
	void *plugin = dlopen(scenario_argument(0), RTLD_NOW | RTLD_DEEPBIND);
	REQUIRE(plugin);
	call(plugin, "allocate");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "probe-loader", probe_loader },
		{ "unwind-in-plugin", unwind_in_plugin },
		{ "replace-plugin", replace_plugin },
		{ "use-two-runtimes", use_two_runtimes },
		{ "use-two-global-runtimes", use_two_global_runtimes },
		{ "bind-deeply", bind_deeply },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
