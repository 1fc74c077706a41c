#include "analysis/suppress.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "analysis/common/blame.h"
#include "base/utf8.h"

/* What Windows calls "Unicode", and PowerShell writes by default. */
static char *from_utf16(struct gmt_arena *arena, const unsigned char *bytes, size_t *length)
{
	size_t high = bytes[0] == 0xFF;
	char *text = gmt_arena_alloc(arena, *length / 2 * 3 + 1, 1);
	size_t used = 0;
	uint32_t lead = 0;
	for (size_t i = 2; text && i + 1 < *length; i += 2) {
		uint32_t unit = (uint32_t)bytes[i + high] << 8 | bytes[i + 1 - high];
		if (lead && unit >> 10 == 0xDC00 >> 10)
			unit = 0x10000 + ((lead & 0x3FF) << 10 | (unit & 0x3FF));
		lead = unit >> 10 == 0xD800 >> 10 ? unit : 0;
		used += lead ? 0 : gmt_utf8_encode(unit, text + used);
	}
	*length = used;
	return text;
}

static char *decode(struct gmt_arena *arena, const char *text, size_t *length)
{
	if (gmt_starts_with(text, "\xFF\xFE") || gmt_starts_with(text, "\xFE\xFF"))
		return from_utf16(arena, (const unsigned char *)text, length);
	char *copy = gmt_arena_alloc(arena, *length + 1, 1);
	return copy ? memcpy(copy, text, *length) : NULL;
}

/* Spaces, tabs, no-break spaces, and byte order marks, which joining two files leaves inside. */
static char *trim(char *text)
{
	static const char *const blanks[] = { " ", "\t", "\xC2\xA0", "\xEF\xBB\xBF", "\x1A" };
	size_t length = strlen(text);
	for (size_t i = 0; i < GMT_LENGTH(blanks);) {
		size_t width = strlen(blanks[i]);
		if (length >= width && memcmp(text, blanks[i], width) == 0) {
			text += width;
		} else if (length < width || memcmp(text + length - width, blanks[i], width) != 0) {
			i++;
			continue;
		}
		length -= width;
		i = 0;
	}
	text[length] = '\0';
	return text;
}

/* A '#' with no blank before it belongs to a name, as in "{lambda()#1}". */
static void cut_comment(char *line)
{
	for (char *at = line; (at = strchr(at, '#')); at++) {
		if (at == line || at[-1] == ' ' || at[-1] == '\t') {
			*at = '\0';
			return;
		}
	}
}

/* Returns what is wrong with the line, or NULL. `*pattern` stays NULL for an empty line. */
static const char *parse_line(char *line, const char **pattern)
{
	line = trim(line);
	cut_comment(line);
	char *colon = strchr(line, ':');
	if (!*line)
		return NULL;
	if (!colon)
		return "it has no colon";
	*colon = '\0';
	if (strcasecmp(trim(line), "leak") != 0)
		return "the only type is 'leak'";
	*pattern = trim(colon + 1);
	return **pattern ? NULL : "the pattern is empty";
}

bool gmt_suppress_parse(struct gmt_arena *arena, const char *path, const char *text, size_t length,
			struct gmt_suppressions *suppressions, struct gmt_error *error)
{
	*suppressions = (struct gmt_suppressions){ 0 };
	char *at = decode(arena, text, &length);
	if (at && strlen(at) != length)
		return gmt_fail(error, "%s: not a text file: it has NUL bytes", path);

	for (size_t number = 1; at && *at; number++) {
		char *line = at;
		char shown[81];
		size_t width = strcspn(at, "\r\n");
		at += width + (at[width] != '\0') + gmt_starts_with(at + width, "\r\n");
		line[width] = '\0';
		snprintf(shown, sizeof(shown), "%s", line);

		const char *pattern = NULL;
		const char *fault = parse_line(line, &pattern);
		if (fault)
			return gmt_fail(error, "%s:%zu: line %zu, '%s', is not leak:PATTERN: %s",
					path, number, number, shown, fault);
		if (pattern)
			GMT_PUSH(arena, *suppressions,
				 (struct gmt_suppression){ .pattern = pattern, .line = number });
	}
	return !arena->failed || gmt_fail(error, "%s: does not fit in memory", path);
}

bool gmt_suppress_matches(const char *pattern, const char *text)
{
	bool tied = *pattern == '^';
	if (!text || !*text)
		return false;
	for (pattern += tied;; pattern++, tied = false) {
		size_t length = strcspn(pattern, "*");
		size_t left = strlen(text);
		if (!pattern[length] && length && pattern[length - 1] == '$') {
			length--;
			return (tied ? left == length : left >= length) &&
			       memcmp(text + left - length, pattern, length) == 0;
		}
		const char *found =
			memmem(text, tied ? gmt_min(left, length) : left, pattern, length);
		if (!found || !pattern[length])
			return found != NULL;
		text = found + length;
		pattern += length;
	}
}

/* train.py:3 is not to match line 31. */
static bool matches_line(const char *pattern, const struct gmt_location *location)
{
	char ending[16];
	char file_pattern[1024];
	snprintf(ending, sizeof(ending), ":%" PRIu32 "%s", location->line,
		 gmt_ends_with(pattern, "$") ? "$" : "");
	if (!location->file || !gmt_ends_with(pattern, ending))
		return false;
	snprintf(file_pattern, sizeof(file_pattern), "%.*s$",
		 (int)(strlen(pattern) - strlen(ending)), pattern);
	return gmt_suppress_matches(file_pattern, location->file);
}

static bool matches_address(struct gmt_arena *arena, const char *pattern,
			    const struct gmt_location *location)
{
	return location->module && strcmp(pattern, gmt_arena_printf(arena, "%s+0x%" PRIx64,
								    gmt_basename(location->module),
								    location->offset)) == 0;
}

/* A report may leave out a function's parameters, or cut its name short. */
static bool is_name_of(const char *name, size_t length, const struct gmt_location *location)
{
	enum { LONG_NAME_BYTES = 80 };
	const char *function = location->function ? location->function : "?";
	if (length > LONG_NAME_BYTES && strncmp(name + length - 3, "...", 3) == 0)
		length -= 3;
	return strncmp(function, name, length) == 0 &&
	       (!function[length] || function[length] == '(' || length >= LONG_NAME_BYTES);
}

/* "train.py:31 in validate" and the like above a finding, and "validate  /src/train.py:31" in its
 * stack. The file's folders depend on where the program was started, so they may differ. */
static bool matches_pasted(struct gmt_arena *arena, const char *pattern,
			   const struct gmt_snapshot *snapshot, const struct gmt_location *location)
{
	const char *in = strstr(pattern, " in ");
	const char *gap = strstr(pattern, "  ");
	const char *where = gap ? gap + strspn(gap, " ") : NULL;
	if (in && is_name_of(in + 4, strlen(in + 4), location) &&
	    matches_line(gmt_arena_printf(arena, "%.*s", (int)(in - pattern), pattern), location))
		return true;
	if (gap && is_name_of(pattern, (size_t)(gap - pattern), location) &&
	    (matches_line(where, location) || matches_address(arena, where, location)))
		return true;
	return matches_address(arena, pattern, location) ||
	       strcmp(pattern, gmt_blame_text(arena, snapshot, location)) == 0;
}

static bool matches_location(const char *pattern, const struct gmt_snapshot *snapshot,
			     const struct gmt_location *location)
{
	if (gmt_suppress_matches(pattern, location->function) ||
	    gmt_suppress_matches(pattern, location->file) ||
	    gmt_suppress_matches(pattern, location->module))
		return true;
	if (!strpbrk(pattern, " :+"))
		return false;
	GMT_ARENA_ROOM(room, 2048) = { 0 };
	struct gmt_arena scratch = GMT_ARENA_IN(room);
	bool matches = matches_line(pattern, location) ||
		       matches_pasted(&scratch, pattern, snapshot, location);
	gmt_arena_finish(&scratch);
	return matches;
}

struct gmt_suppression *gmt_suppress_find_holder(const struct gmt_suppressions *suppressions,
						 const char *held_by)
{
	GMT_EACH(suppression, *suppressions) {
		const char *pattern = suppression->pattern;
		if (gmt_starts_with(pattern, "held by "))
			pattern += strlen("held by") + strspn(pattern + strlen("held by"), " ");
		if (gmt_suppress_matches(pattern, held_by))
			return suppression;
	}
	return NULL;
}

struct gmt_suppression *gmt_suppress_find(const struct gmt_suppressions *suppressions,
					  const struct gmt_snapshot *snapshot, uint32_t stack)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	GMT_EACH(suppression, *suppressions) {
		for (size_t i = 0; i < trace.count; i++)
			if (matches_location(suppression->pattern, snapshot, trace.items[i]))
				return suppression;
	}
	return NULL;
}
