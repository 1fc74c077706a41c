#include "analysis/common/blame.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"

static enum gmt_code_kind classify(const char *path)
{
	enum gmt_code_kind code = GMT_CODE_UNKNOWN;
	for (size_t i = 0; path && !code && gmt_languages[i]; i++)
		code = gmt_languages[i]->classify ? gmt_languages[i]->classify(path) : code;
	return path && !code && gmt_framework_has_native_file(path) ? GMT_CODE_RUNTIME : code;
}

bool gmt_blame_is_installed(const char *path)
{
	return classify(path) != GMT_CODE_UNKNOWN;
}

static enum gmt_rank rank_by_path(const struct gmt_location *location)
{
	enum gmt_code_kind code = classify(location->file);
	if (!location->module && code == GMT_CODE_PACKAGE && !gmt_framework_owns(location->file))
		return GMT_RANK_INSTALLED_SCRIPT;
	if (code || classify(location->module) ||
	    (location->module ? gmt_framework_has_native_function(location->function)
			      : !location->file))
		return GMT_RANK_NOT_USERS;
	if (location->file)
		return GMT_RANK_USERS;
	return location->function ? GMT_RANK_NAMED_NATIVE : GMT_RANK_NAMELESS_NATIVE;
}

/* It is exact only if it is above `to_beat`. */
static enum gmt_rank rank_of(const struct gmt_trace *trace, size_t index, enum gmt_rank to_beat)
{
	struct gmt_location *location = (struct gmt_location *)trace->items[index];
	if (!location->rank_note)
		location->rank_note = 1 + rank_by_path(location);
	enum gmt_rank rank = location->rank_note - 1;
	for (size_t i = 0; rank > to_beat && gmt_languages[i]; i++) {
		const struct gmt_language_rules *language = gmt_languages[i];
		if (language->executable &&
		    gmt_ends_with(trace->items[index]->module, language->executable))
			return GMT_RANK_NOT_USERS;
		if (language->limit_rank)
			rank = (enum gmt_rank)gmt_min(rank, language->limit_rank(trace, index));
	}
	return rank;
}

static size_t choose(const struct gmt_trace *trace)
{
	size_t best = 0;
	enum gmt_rank best_rank = GMT_RANK_NOT_USERS;
	for (size_t i = 0; i < trace->count && best_rank != GMT_RANK_USERS; i++) {
		enum gmt_rank rank = rank_of(trace, i, best_rank);
		if (rank > best_rank) {
			best = i;
			best_rank = rank;
		}
	}
	if (best_rank != GMT_RANK_NOT_USERS)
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

/* Past an operator's sign or an anonymous namespace, whose brackets enclose nothing. */
static const char *skip_false_brackets(const char *function, const char *at)
{
	if (gmt_starts_with(at, "(anonymous namespace)"))
		return strchr(at, ')') + 1;
	if (!gmt_starts_with(at, "operator") || (at > function && !strchr(": ", at[-1])))
		return at;
	at += strlen("operator");
	return at + (gmt_starts_with(at, "()") ? 2 : strspn(at, "<>-="));
}

/* A C++ name without its parameters, which make it too long for a table. A lambda goes by the
 * function that it is in. */
static int name_length(const char *function)
{
	enum { MAX_NAME_BYTES = 80 };
	if (!function)
		return 0;
	const char *at = function;
	for (size_t depth = 0; *(at = skip_false_brackets(function, at)); at++) {
		if (!depth && at > function && (*at == '(' || gmt_starts_with(at, "::{lambda")))
			break;
		if (*at == '<' || *at == '{')
			depth++;
		else if (depth && (*at == '>' || *at == '}'))
			depth--;
	}
	return (int)gmt_min((size_t)(at - function), MAX_NAME_BYTES);
}

static const char *short_path(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			      const char *path)
{
	const char *directory = snapshot->process.directory;
	for (size_t i = 0; gmt_languages[i]; i++) {
		const char *known = gmt_languages[i]->short_path
					    ? gmt_languages[i]->short_path(arena, path)
					    : NULL;
		if (known)
			return known;
	}
	if (directory && strlen(directory) > 1 && gmt_starts_with(path, directory) &&
	    strlen(path) - strlen(directory) <= 40 && !strstr(path, "/../"))
		return path + strlen(directory);
	return gmt_basename(path);
}

static bool is_top_level(const char *function)
{
	for (size_t i = 0; gmt_languages[i]; i++)
		if (gmt_any_of(gmt_same_text, function, gmt_languages[i]->top_level))
			return true;
	return !function;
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
