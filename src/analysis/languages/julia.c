#include "analysis/languages/language.h"

/* DEPOT/packages/NAME/SLUG/..., where the slug has five characters. Returns where NAME begins. */
static const char *package_of(const char *path)
{
	enum { SLUG_BYTES = 5 };
	static const char folder[] = "/packages/";
	for (const char *at = gmt_ends_with(path, ".jl") ? path : NULL;
	     at && (at = strstr(at, folder)); at++) {
		const char *slug = strchr(at + strlen(folder), '/');
		if (slug && strcspn(slug + 1, "/") == SLUG_BYTES && slug[1 + SLUG_BYTES] &&
		    !memchr(slug + 1, '_', SLUG_BYTES))
			return at + strlen(folder);
	}
	return NULL;
}

/* Julia gives the files of Base without a folder, and those of a script with the whole path. */
static enum gmt_code_kind classify(const char *path)
{
	enum { TREE_HASH_BYTES = 40 };
	const char *package = package_of(path);
	const char *artifact = strstr(path, "/artifacts/");
	if (package && !GMT_ANY_OF(gmt_starts_with, package, "CUDA", "cu", "GPU", "Adapt/",
				   "KernelAbstractions/"))
		return GMT_CODE_PACKAGE;
	if (package || (gmt_ends_with(path, ".jl") && path[0] != '/') ||
	    GMT_ANY_OF(gmt_contains, path, "/share/julia/", "/lib/julia/", "/compiled/v1.") ||
	    gmt_starts_with(gmt_basename(path), "libjulia") ||
	    (artifact &&
	     strspn(artifact + strlen("/artifacts/"), "0123456789abcdef") == TREE_HASH_BYTES))
		return GMT_CODE_RUNTIME;
	return GMT_CODE_UNKNOWN;
}

static const char *short_path(struct gmt_arena *arena, const char *path)
{
	const char *package = package_of(path);
	const char *slug = package ? strchr(package, '/') : NULL;
	return slug ? gmt_arena_printf(arena, "%.*s%s", (int)(slug - package), package,
				       strchr(slug + 1, '/'))
		    : NULL;
}

const struct gmt_language_rules gmt_language_julia = {
	.name = "julia",
	.executable = "/bin/julia",
	.top_level = (const char *const[]){ "top-level scope", "macro expansion", NULL },
	.frees_late = true,
	.classify = classify,
	.short_path = short_path,
	.fixes.growth = "keep Array(x) instead, limit how many are kept, or call "
			"CUDA.unsafe_free!(x) after its last use",
	.fixes.garbage = "work in place, with a dot on every operator (x .= x .+ y), or call "
			 "CUDA.unsafe_free!(x) after its last use",
	.fixes.dropped = "call CUDA.unsafe_free!(x) on each entry as it is dropped",
	.fixes.uncollected =
		"call GC.gc() before the end to find out; for a temporary, work in place "
		"(x .= x .+ y) or call CUDA.unsafe_free!(x)",
	.fixes.streams =
		"each task gets a stream of its own; give the work to a few long-lived tasks",
	.fixes.double_free =
		"if it has a finalizer, free it with finalize(x), which runs the finalizer "
		"only once, or have the finalizer skip what was freed",
	.collect_call = "GC.gc()",
};
