#include "model/document.h"

#include <pthread.h>
#include <zlib.h>

#include "base/file.h"
#include "model/schema.h"

enum { MAX_FILE_BYTES = 1 << 30 };

/* Jansson makes several allocations for each value. Taking them from an arena that is dropped
 * whole halves its time. */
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

const json_t *gmt_document_parse(struct gmt_arena *arena, const char *path, const char *text,
				 size_t length, struct gmt_error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	json_error_t syntax;
	if (length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
		text += 3;
		length -= 3;
	}
	pthread_once(&once, set_up_parser);
	parser_arena = arena;
	const json_t *root = json_loadb(text, length, JSON_DECODE_ANY, &syntax);
	parser_arena = NULL;
	if (!root)
		explain_syntax(path, text, length, &syntax, error);
	return root;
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

const char *gmt_document_read(struct gmt_arena *arena, const char *path, size_t *length,
			      struct gmt_error *error)
{
	const char *text = gmt_file_read(arena, path, MAX_FILE_BYTES, length, error);
	bool is_gzipped = text && *length >= 4 && gmt_starts_with(text, "\x1F\x8B");
	return is_gzipped ? unpack(arena, path, text, length, error) : text;
}
