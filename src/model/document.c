/* Most of a snapshot is lists of numbers, which Jansson is slow to read. So a list
 * that is spelt as the writer spells it is read here, and Jansson gets [-N] for the Nth. */
#include "model/document.h"

#include <pthread.h>
#include <stdio.h>
#include <zlib.h>

#include "base/file.h"
#include "model/schema.h"

enum { MAX_FILE_BYTES = 1 << 30, MAX_DIGITS = 18, STAND_IN_BYTES = 16 };

#define NULL_NUMBER UINT64_MAX

struct gmt_numbers {
	uint64_t *items;
	size_t count;
};

/* Jansson makes several allocations for each value. Taking them from an arena that is dropped
 * whole halves the time to read a large job. */
static _Thread_local struct gmt_arena *parser_arena;

static void *parser_alloc(size_t bytes)
{
	return gmt_arena_alloc(parser_arena, bytes, 1);
}

static void parser_free(void *pointer)
{
	(void)pointer;
}

static void set_up_parser(void)
{
	json_set_alloc_funcs(parser_alloc, parser_free);
	json_object_seed(0);
}

/* Returns where the whole number or null ends, or NULL if there is neither. */
static const char *scan_number(const char *at, const char *end, uint64_t *number)
{
	const char *start = at;
	const char *limit = end - at > MAX_DIGITS ? at + MAX_DIGITS : end;
	uint64_t value = 0;
	for (; at < limit && *at >= '0' && *at <= '9'; at++)
		value = value * 10 + (uint64_t)(*at - '0');
	*number = value;
	if (at > start)
		return *start != '0' || at == start + 1 ? at : NULL;
	*number = NULL_NUMBER;
	return end - at >= 4 && memcmp(at, "null", 4) == 0 ? at + 4 : NULL;
}

/* Counts the numbers of the list that opens at `at`, and stores them if there is room for them.
 * Returns where it ends, or NULL if it is not such a list. */
static const char *scan_list(const char *at, const char *end, struct gmt_numbers *list)
{
	uint64_t number;
	for (list->count = 0; (at = scan_number(at + 1, end, &number)) && at < end;) {
		if (list->items)
			list->items[list->count] = number;
		list->count++;
		if (*at != ',')
			return *at == ']' ? at + 1 : NULL;
	}
	return NULL;
}

static const char *end_of_string(const char *at, const char *end)
{
	for (at++; at < end && *at != '"'; at++)
		at += *at == '\\' && at + 1 < end;
	return at < end ? at + 1 : end;
}

/* Keeps the list that opens at `at` if it is longer than its stand-in, and returns its end. */
static const char *lift_list(struct gmt_document *document, const char *at, const char *end)
{
	struct gmt_numbers counted = { 0 };
	const char *next = scan_list(at, end, &counted);
	if (!next || next - at < STAND_IN_BYTES)
		return NULL;
	uint64_t *items = gmt_arena_alloc(&document->arena, counted.count, sizeof(*items));
	struct gmt_numbers *list = items ? GMT_APPEND(&document->arena, document->lists) : NULL;
	if (!list)
		return NULL;
	list->items = items;
	return scan_list(at, end, list);
}

/* NULL if the text is not JSON, or has a minus sign of its own. */
static const json_t *parse_without_lists(struct gmt_document *document, const char *at,
					 const char *end)
{
	char *copy = gmt_arena_alloc(&document->arena, (size_t)(end - at), 1);
	char *to = copy;
	while (copy && at < end && *at != '-') {
		const char *next = *at == '[' ? lift_list(document, at, end) : NULL;
		if (next) {
			to += snprintf(to, STAND_IN_BYTES, "[-%zu]", document->lists.count);
		} else if (*at == '"') {
			next = end_of_string(at, end);
			to = mempcpy(to, at, (size_t)(next - at));
		} else {
			next = at + 1;
			*to++ = *at;
		}
		at = next;
	}
	if (!copy || at < end || !(document->number = json_integer(0)))
		return NULL;
	return json_loadb(copy, (size_t)(to - copy), JSON_DECODE_ANY, NULL);
}

static bool explain_syntax(const char *path, const char *text, size_t length,
			   const json_error_t *syntax, struct gmt_error *error)
{
	static const char start[] = "{\"format\":\"" GMT_FORMAT_NAME;
	if (!length)
		return gmt_fail(error, "%s: the file is empty, not a gpumemtrace snapshot", path);
	if (memcmp(text, start, gmt_min(length, strlen(start))) != 0 &&
	    !memmem(text, length, GMT_FORMAT_NAME, strlen(GMT_FORMAT_NAME)))
		return gmt_fail(error, "%s: not a gpumemtrace snapshot (it is not valid JSON)",
				path);
	/* A cut through a character or a word is a different syntax error, a few bytes early. */
	if (json_error_code(syntax) == json_error_premature_end_of_input ||
	    ((size_t)syntax->position + 4 >= length &&
	     json_error_code(syntax) != json_error_end_of_input_expected))
		return gmt_fail(error, "%s: the snapshot is cut short (truncated after %zu bytes)",
				path, length);
	return gmt_fail(error, "%s: damaged snapshot: line %d: %s", path, syntax->line,
			syntax->text);
}

void gmt_document_parse(struct gmt_document *document, const char *path, const char *text,
			size_t length)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
		text += 3;
		length -= 3;
	}
	pthread_once(&once, set_up_parser);
	parser_arena = &document->arena;
	document->path = path;
	document->root = parse_without_lists(document, text, text + length);
	if (document->root)
		return;

	json_error_t syntax;
	document->lists.count = 0;
	document->root = json_loadb(text, length, JSON_DECODE_ANY, &syntax);
	if (!document->root)
		explain_syntax(path, text, length, &syntax, &document->error);
}

/* NULL if it is damaged or too long. A gzip file ends with its length unpacked. */
static const char *unpack(struct gmt_arena *arena, const char *path, const char *packed,
			  size_t *length, struct gmt_error *error)
{
	uint32_t room = 0;
	for (size_t i = 1; i <= 4; i++)
		room = room << 8 | (unsigned char)packed[*length - i];
	char *text = room <= MAX_FILE_BYTES ? gmt_arena_alloc(arena, (size_t)room + 1, 1) : NULL;
	z_stream stream = { .next_in = (Bytef *)packed,
			    .avail_in = (uInt)*length,
			    .next_out = (Bytef *)text,
			    .avail_out = room };
	bool is_whole = text && inflateInit2(&stream, MAX_WBITS + 16) == Z_OK &&
			inflate(&stream, Z_FINISH) == Z_STREAM_END;
	inflateEnd(&stream);
	*length = stream.total_out;
	if (!is_whole)
		gmt_fail(error, "%s: the gzip file is damaged or cut short", path);
	return is_whole ? text : NULL;
}

void gmt_document_load(struct gmt_document *document, const char *path)
{
	struct gmt_arena scratch = { 0 };
	size_t length = 0;
	const char *text = gmt_file_read(&scratch, path, MAX_FILE_BYTES, &length, &document->error);
	if (text && length >= 4 && gmt_starts_with(text, "\x1F\x8B"))
		text = unpack(&scratch, path, text, &length, &document->error);
	if (text)
		gmt_document_parse(document, path, text, length);
	gmt_arena_finish(&scratch);
}

void gmt_document_finish(struct gmt_document *document)
{
	gmt_arena_finish(&document->arena);
	*document = (struct gmt_document){ 0 };
}

static const struct gmt_numbers *lifted(const struct gmt_document *document, const json_t *array)
{
	json_int_t first = document->lists.count ? json_integer_value(json_array_get(array, 0)) : 0;
	return first < 0 ? &document->lists.items[-first - 1] : NULL;
}

size_t gmt_document_count(const struct gmt_document *document, const json_t *array)
{
	const struct gmt_numbers *list = lifted(document, array);
	return list ? list->count : json_array_size(array);
}

const json_t *gmt_document_item(const struct gmt_document *document, const json_t *array,
				size_t index)
{
	const struct gmt_numbers *list = lifted(document, array);
	if (!list)
		return json_array_get(array, index);
	if (list->items[index] == NULL_NUMBER)
		return json_null();
	json_integer_set(document->number, (json_int_t)list->items[index]);
	return document->number;
}
