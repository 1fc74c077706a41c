#include "analysis/languages/language.h"

/* A package's native code is in LIBRARY/NAME/libs/, in a file whose name begins with NAME. */
static bool is_package_library(const char *path)
{
	const char *file = gmt_basename(path);
	const char *end = file - path > 6 ? file - strlen("/libs/") : NULL;
	const char *name =
		gmt_starts_with(end, "/libs/") ? memrchr(path, '/', (size_t)(end - path)) : NULL;
	return name && gmt_ends_with(file, ".so") &&
	       strncmp(name + 1, file, (size_t)(end - name - 1)) == 0;
}

static enum gmt_code_kind classify(const char *path)
{
	if (GMT_ANY_OF(gmt_same_text, path, "<package torch>", "<package base>", "<package R6>",
		       "<package rlang>") ||
	    is_package_library(path) || gmt_starts_with(gmt_basename(path), "libR.so"))
		return GMT_CODE_RUNTIME;
	return gmt_starts_with(path, "<package ") ? GMT_CODE_PACKAGE : GMT_CODE_UNKNOWN;
}

const struct gmt_language_rules gmt_language_r = {
	.name = "r",
	.executable = "/exec/R",
	.frees_late = true,
	.classify = classify,
	.fixes.growth =
		"keep x$item() or as.array(x) instead of the tensor, or limit how many are kept",
	.fixes.garbage =
		"call gc() every few steps, or work in place, as x$add_() does. With "
		"options(torch.cuda_allocator_reserved_rate = 0) before library(torch), torch collects whenever its cache runs short, which takes time",
	.fixes.uncollected =
		"call gc() before the end to find out, and every few steps to keep garbage down",
	.collect_call = "gc()",
};
