#include "analysis/languages/language.h"

/* Compilers' caches can be anywhere. Inductor calls a file "c" and a hash in base 32, and Triton
 * gives its two extension modules fixed names. */
static bool is_compiler_output(const char *name)
{
	enum { HASH_DIGITS = 51 };
	return (name[0] == 'c' &&
		strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") == HASH_DIGITS &&
		name[1 + HASH_DIGITS] == '.') ||
	       gmt_starts_with(name, "__triton_launcher.") ||
	       (gmt_starts_with(name, "cuda_utils.") && gmt_ends_with(name, ".so"));
}

static enum gmt_code_kind classify(const char *path)
{
	if (is_compiler_output(gmt_basename(path)))
		return GMT_CODE_RUNTIME;
	if (GMT_ANY_OF(gmt_contains, path, "site-packages/", "dist-packages/"))
		return gmt_contains(path, "/triton/") ? GMT_CODE_RUNTIME : GMT_CODE_PACKAGE;
	if (GMT_ANY_OF(gmt_contains, path, "/lib/python3", "/lib64/python3", "/torchinductor_") ||
	    gmt_starts_with(gmt_basename(path), "libpython3"))
		return GMT_CODE_RUNTIME;
	return GMT_CODE_UNKNOWN;
}

static enum gmt_rank limit_rank(const struct gmt_trace *trace, size_t index)
{
	const struct gmt_location *at = trace->items[index];
	if ((at->module && gmt_starts_with(gmt_basename(at->module), "python3")) ||
	    (at->file && GMT_ANY_OF(gmt_starts_with, gmt_basename(at->file), "<frozen",
				    "<eval_with_key", "<__array_function__", "<attrs generated")))
		return GMT_RANK_NOT_USERS;
	if (at->module || !gmt_same_text(at->file, "<string>"))
		return GMT_RANK_USERS;
	/* Source that was given as text: that of "python -c", but also the line that starts a
	 * spawned worker, and the methods that dataclasses and named tuples write. */
	if (index && gmt_same_text(trace->items[index - 1]->function, "spawn_main"))
		return GMT_RANK_NOT_USERS;
	return gmt_starts_with(at->function, "__") ? GMT_RANK_MAYBE_GENERATED : GMT_RANK_FILELESS;
}

static const char *short_path(struct gmt_arena *arena, const char *path)
{
	(void)arena;
	const char *packages = strstr(path, "-packages/");
	return packages ? packages + strlen("-packages/") : NULL;
}

const struct gmt_language_rules gmt_language_python = {
	.name = "python",
	.executable = "/bin/python",
	.top_level = (const char *const[]){ "<module>", NULL },
	.classify = classify,
	.limit_rank = limit_rank,
	.short_path = short_path,
	.collect_now = "gc.collect() after each pass",
	.fixes.garbage = "break the reference cycle that holds it, or call gc.collect() more often",
};
