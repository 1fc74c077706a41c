#include "analysis/languages/language.h"

static enum gmt_code_kind classify(const char *path)
{
	if (GMT_ANY_OF(gmt_contains, path, "/include/c++/", "/targets/x86_64-linux/") ||
	    GMT_ANY_OF(gmt_starts_with, path, "/usr/lib", "/usr/include/", "/usr/bin/",
		       "/usr/local/lib", "/usr/local/include/", "/usr/local/cuda",
		       "/usr/local/nvidia/", "/lib/", "/lib64/") ||
	    GMT_ANY_OF(gmt_starts_with, gmt_basename(path), "libc.so", "libstdc++", "libcuda",
		       "libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse",
		       "libnccl"))
		return GMT_CODE_RUNTIME;
	return GMT_CODE_UNKNOWN;
}

/* RMM's resources are called through templates of CCCL, whose names begin with their results. */
static bool is_resource_template(const char *name)
{
	const char *own = name ? strstr(name, "cuda::") : NULL;
	if (!own || (own != name && own[-1] != ' '))
		return false;
	size_t before_arguments = strcspn(name, gmt_starts_with(name, "decltype ") ? "<" : "<(");
	return GMT_ANY_OF(gmt_starts_with, own, "cuda::__", "cuda::mr::") &&
	       own < name + before_arguments;
}

/* What a statically linked runtime, nvcc's stubs and the C library's start-up put in a program. */
static bool is_toolchain(const struct gmt_location *location)
{
	const char *name = location->function;
	return GMT_ANY_OF(gmt_starts_with, name, "libcudart_static", "__cudart", "__cuda",
			  "__device_stub", "__wrapper__device_stub", "gpumemtrace_", "_start",
			  "cudaError ", "std::", "thrust::", "cub::") ||
	       is_resource_template(name) ||
	       (gmt_starts_with(name, "cuda") && name[4] >= 'A' && name[4] <= 'Z' &&
		!location->file);
}

static enum gmt_rank limit_rank(const struct gmt_trace *trace, size_t index)
{
	const struct gmt_location *at = trace->items[index];
	/* The function that calls a kernel's stub is the kernel's own, not the line that launches
	 * it. */
	bool is_kernel = index && gmt_contains(trace->items[index - 1]->function, "__device_stub");
	if ((at->module && (is_kernel || is_toolchain(at))) ||
	    (at->file && GMT_ANY_OF(gmt_starts_with, gmt_basename(at->file), "tmpxft_",
				    "cuda_runtime", "device_functions.h")))
		return GMT_RANK_NOT_USERS;
	return GMT_RANK_USERS;
}

const struct gmt_language_rules gmt_language_native = {
	.classify = classify,
	.limit_rank = limit_rank,
	.fixes.growth = "free each buffer after its last use, or allocate one and reuse it",
	.fixes.garbage = "free it after its last use",
};
