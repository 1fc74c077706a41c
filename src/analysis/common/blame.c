#include "analysis/common/blame.h"

#include <inttypes.h>
#include <stdlib.h>

#define ANY_OF(test, text, ...) any_of(test, text, (const char *const[]){ __VA_ARGS__, NULL })

/* Better candidates have higher numbers. */
enum rank {
	NOT_USERS,
	NAMELESS_NATIVE,
	NAMED_NATIVE,
	INSTALLED_SCRIPT,
	MAYBE_GENERATED,
	FILELESS,
	USERS
};

static bool any_of(bool (*test)(const char *, const char *), const char *text,
		   const char *const *parts)
{
	for (; *parts; parts++)
		if (test(text, *parts))
			return true;
	return false;
}

/* DEPOT/packages/NAME/SLUG/..., where the slug has five characters. Returns where NAME begins. */
static const char *julia_package(const char *path)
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
static bool is_julias(const char *path)
{
	enum { TREE_HASH_BYTES = 40 };
	const char *artifact = path ? strstr(path, "/artifacts/") : NULL;
	return (gmt_ends_with(path, ".jl") && path[0] != '/') || julia_package(path) ||
	       ANY_OF(gmt_contains, path, "/share/julia/", "/lib/julia/", "/compiled/v1.") ||
	       (artifact &&
		strspn(artifact + strlen("/artifacts/"), "0123456789abcdef") == TREE_HASH_BYTES);
}

/* A package's native code is in LIBRARY/NAME/libs/, in a file whose name begins with NAME. */
static bool is_rs(const char *path)
{
	const char *file = path ? gmt_basename(path) : NULL;
	const char *end = path && file - path > 6 ? file - strlen("/libs/") : NULL;
	const char *name =
		gmt_starts_with(end, "/libs/") ? memrchr(path, '/', (size_t)(end - path)) : NULL;
	return gmt_starts_with(path, "<package ") ||
	       (name && gmt_ends_with(file, ".so") &&
		strncmp(name + 1, file, (size_t)(end - name - 1)) == 0);
}

bool gmt_blame_is_installed(const char *path)
{
	return is_julias(path) || is_rs(path) ||
	       ANY_OF(gmt_contains, path, "site-packages/", "dist-packages/", "/lib/python3",
		      "/lib64/python3", "/libtorch/", "/include/c++/", "/torchinductor_",
		      "/targets/x86_64-linux/") ||
	       ANY_OF(gmt_starts_with, path, "/usr/lib", "/usr/include/", "/usr/bin/",
		      "/usr/local/lib", "/usr/local/include/", "/usr/local/cuda",
		      "/usr/local/nvidia/", "/lib/", "/lib64/") ||
	       ANY_OF(gmt_starts_with, gmt_basename(path), "libc.so", "libstdc++", "libpython3",
		      "libcuda", "libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse",
		      "libnccl", "libc10", "libtorch", "liblantern", "libjulia", "libR.so");
}

static bool is_generated(const char *file)
{
	return ANY_OF(gmt_starts_with, gmt_basename(file), "<frozen", "<eval_with_key",
		      "<__array_function__", "<attrs generated", "tmpxft_", "cuda_runtime",
		      "device_functions.h");
}

static bool is_upper(char character)
{
	return character >= 'A' && character <= 'Z';
}

/* What a statically linked runtime, nvcc's stubs and the C library's start-up put in a program. */
static bool is_toolchain(const struct gmt_location *location)
{
	const char *name = location->function;
	return ANY_OF(gmt_starts_with, name, "libcudart_static", "__cudart", "__cuda",
		      "__device_stub", "__wrapper__device_stub", "gpumemtrace_", "_start",
		      "cudaError ", "std::", "thrust::", "cub::") ||
	       (gmt_starts_with(name, "cuda") && is_upper(name[4]) && !location->file);
}

/* Its own frames show where its version is not one whose stacks can be read. */
static bool is_interpreter(const char *module)
{
	return gmt_starts_with(gmt_basename(module), "python3") ||
	       ANY_OF(gmt_ends_with, module, "/bin/python", "/bin/julia", "/exec/R");
}

static bool is_framework(const char *file)
{
	if (julia_package(file))
		return ANY_OF(gmt_starts_with, julia_package(file), "CUDA", "cu", "GPU", "Adapt/",
			      "KernelAbstractions/");
	if (gmt_starts_with(file, "<package "))
		return ANY_OF(gmt_same_text, file, "<package torch>", "<package base>",
			      "<package R6>", "<package rlang>");
	return ANY_OF(gmt_contains, file, "/torch/", "/cupy", "/jax", "/numba", "/triton/") ||
	       !gmt_contains(file, "-packages/");
}

/* Python's name for source that was given as text: that of "python -c", but also the methods that
 * dataclasses and named tuples write, and the line that starts a spawned worker. */
static enum rank rank_of_text(const struct gmt_trace *trace, size_t index)
{
	const char *function = trace->items[index]->function;
	if (index && gmt_same_text(trace->items[index - 1]->function, "spawn_main"))
		return NOT_USERS;
	return gmt_starts_with(function, "__") ? MAYBE_GENERATED : FILELESS;
}

static enum rank rank_of(const struct gmt_trace *trace, size_t index)
{
	const struct gmt_location *location = trace->items[index];
	if (location->file && is_generated(location->file))
		return NOT_USERS;
	if (!location->module && !location->file)
		return NOT_USERS;
	if (!location->module && gmt_blame_is_installed(location->file))
		return is_framework(location->file) ? NOT_USERS : INSTALLED_SCRIPT;
	if (!location->module)
		return gmt_same_text(location->file, "<string>") ? rank_of_text(trace, index)
								 : USERS;

	/* The function that calls a kernel's stub is the kernel's own, not the line that launches
	 * it. */
	if (gmt_blame_is_installed(location->module) || is_interpreter(location->module) ||
	    is_toolchain(location) ||
	    (index && gmt_contains(trace->items[index - 1]->function, "__device_stub")))
		return NOT_USERS;
	if (location->file)
		return gmt_blame_is_installed(location->file) ? NOT_USERS : USERS;
	return location->function ? NAMED_NATIVE : NAMELESS_NATIVE;
}

static size_t choose(const struct gmt_trace *trace)
{
	size_t best = 0;
	enum rank best_rank = NOT_USERS;
	for (size_t i = 0; i < trace->count && best_rank != USERS; i++) {
		enum rank rank = rank_of(trace, i);
		if (rank > best_rank) {
			best = i;
			best_rank = rank;
		}
	}
	if (best_rank != NOT_USERS)
		return best;
	/* All is installed code. A script's line says more than a native frame. */
	for (size_t i = 0; i < trace->count; i++)
		if (trace->items[i]->file && !trace->items[i]->module)
			return i;
	return trace->count > 1 && !trace->items[0]->module ? 1 : 0;
}

/* What the line called: the outermost frame below it that has a name. */
static const char *operation_at(const struct gmt_trace *trace, size_t index)
{
	while (index-- > 0)
		if (trace->items[index]->function)
			return trace->items[index]->function;
	return NULL;
}

struct gmt_place gmt_blame(const struct gmt_snapshot *snapshot, uint32_t stack)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	if (!trace.count)
		return (struct gmt_place){ 0 };

	size_t index = choose(&trace);
	const struct gmt_location *location = trace.items[index];
	const char *path = location->file ? location->file : location->module;
	uint64_t key = gmt_hash_text(gmt_hash_text(0, path),
				     location->file && location->line ? NULL : location->function);
	uint64_t lasting_key = gmt_hash_text(0, path ? gmt_basename(path) : NULL);
	return (struct gmt_place){
		.location = location,
		.key = gmt_hash_word(key, location->file ? location->line : location->offset),
		.lasting_key = gmt_hash_text(gmt_hash_text(lasting_key, location->function),
					     operation_at(&trace, index)),
	};
}

/* A C++ name without its parameters, which make it too long for a table. */
static int name_length(const char *function)
{
	enum { MAX_NAME_BYTES = 80 };
	size_t length = strlen(function);
	for (const char *at = function + 1; length && (at = strchr(at, '(')); at++) {
		if (!gmt_starts_with(at, "(anonymous") && !gmt_starts_with(at, "()(")) {
			length = (size_t)(at - function);
			break;
		}
	}
	return (int)gmt_min(length, MAX_NAME_BYTES);
}

static const char *short_path(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			      const char *path)
{
	const char *directory = snapshot->process.directory;
	const char *packages = strstr(path, "-packages/");
	if (packages)
		return packages + strlen("-packages/");
	if (julia_package(path)) {
		const char *slug = strchr(julia_package(path), '/');
		return gmt_arena_printf(arena, "%.*s%s", (int)(slug - julia_package(path)),
					julia_package(path), strchr(slug + 1, '/'));
	}
	if (directory && strlen(directory) > 1 && gmt_starts_with(path, directory) &&
	    strlen(path) - strlen(directory) <= 40 && !strstr(path, "/../"))
		return path + strlen(directory);
	return gmt_basename(path);
}

static bool is_top_level(const char *function)
{
	return !function ||
	       ANY_OF(gmt_same_text, function, "<module>", "top-level scope", "macro expansion");
}

/* Where R kept no source, the file is the call that is being made, or a package, in brackets. */
static const char *text_without_line(struct gmt_arena *arena, const struct gmt_location *location)
{
	const char *function = location->function ? location->function : "?";
	const char *inside = location->file + 1;
	int length = (int)strlen(inside) - 1;
	if (gmt_starts_with(inside, "package "))
		return gmt_arena_printf(arena, "%s (%.*s)", function, length, inside);
	return gmt_arena_printf(arena, "%.*s %s %s", length, inside,
				is_top_level(function) ? "at" : "in",
				is_top_level(function) ? "top level" : function);
}

const char *gmt_blame_text(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			   const struct gmt_location *location)
{
	if (!location)
		return "(no stack)";
	const char *function = location->function;
	if (!location->line && gmt_starts_with(location->file, "<") &&
	    gmt_ends_with(location->file, ">"))
		return text_without_line(arena, location);
	if (location->file && is_top_level(function))
		return gmt_arena_printf(arena, "%s:%" PRIu32,
					short_path(arena, snapshot, location->file),
					location->line);
	if (location->file)
		return gmt_arena_printf(arena, "%s:%" PRIu32 " in %.*s",
					short_path(arena, snapshot, location->file), location->line,
					name_length(function), function);
	if (!location->module)
		return function ? function : "(unknown)";
	const char *address = gmt_arena_printf(arena, "%s+0x%" PRIx64,
					       gmt_basename(location->module), location->offset);
	return function ? gmt_arena_printf(arena, "%.*s (%s)", name_length(function), function,
					   address)
			: address;
}

const char *gmt_blame_stack_text(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 uint32_t stack)
{
	return gmt_blame_text(arena, snapshot, gmt_blame(snapshot, stack).location);
}

enum gmt_language_id gmt_blame_language(const struct gmt_snapshot *snapshot, uint32_t stack)
{
	const char *name = snapshot->process.language;
	if (!name)
		return GMT_LANGUAGE_NATIVE;
	if (strcmp(name, "python") == 0)
		return GMT_LANGUAGE_PYTHON;
	enum gmt_language_id language = GMT_LANGUAGE_OTHER;
	if (strcmp(name, "julia") == 0)
		language = GMT_LANGUAGE_JULIA;
	else if (strcmp(name, "r") == 0)
		language = GMT_LANGUAGE_R;

	for (; stack != GMT_NONE; stack = snapshot->stacks.items[stack].caller) {
		const struct gmt_frame *frame =
			&snapshot->frames.items[snapshot->stacks.items[stack].frame];
		if (frame->module == GMT_NONE && frame->file)
			return gmt_ends_with(frame->file, ".py") ? GMT_LANGUAGE_PYTHON : language;
	}
	return language;
}

bool gmt_blame_passes_through(const struct gmt_snapshot *snapshot, uint32_t stack, const char *part)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	for (size_t i = 0; i < trace.count; i++)
		if (gmt_contains(trace.items[i]->function, part))
			return true;
	return false;
}

/* Kernels' names are often too long for the demangler, and the last identifier is all we want. */
const char *gmt_blame_kernel_name(struct gmt_arena *arena, const char *name)
{
	if (!gmt_starts_with(name, "_Z"))
		return name;
	bool nested = name[2] == 'N';
	const char *at = name + 2 + nested;
	const char *last = NULL;
	size_t last_length = 0;
	do {
		at += *at == 'L';
		if (*at < '1' || *at > '9')
			break;
		char *start;
		size_t length = strtoul(at, &start, 10);
		if (length > strlen(start))
			break;
		last = start;
		last_length = length;
		at = start + length;
	} while (nested);
	return last ? gmt_arena_printf(arena, "%.*s", (int)last_length, last) : name;
}
