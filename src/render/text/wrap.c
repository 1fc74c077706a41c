#include "render/text/wrap.h"

enum { NARROWEST = 50, WIDEST = 100 };

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

/* The last space in the range that parts neither "4 MiB" nor "train.py:31 in validate". */
static const char *last_break(const char *start, size_t length)
{
	for (const char *space; (space = memrchr(start, ' ', length));
	     length = (size_t)(space - start)) {
		const char *end =
			space - start > 3 && gmt_starts_with(space - 3, " in") ? space - 3 : space;
		if (end == start || !is_digit(end[-1]))
			return space;
	}
	return NULL;
}

size_t gmt_text_width(const struct gmt_out *out)
{
	size_t columns = (size_t)gmt_style_columns(out->fd);
	return columns ? gmt_max(columns, NARROWEST) : SIZE_MAX;
}

void gmt_text_wrap(struct gmt_out *out, enum gmt_style style, const char *lead, int indent,
		   const char *text)
{
	size_t width = gmt_min(gmt_text_width(out), WIDEST);
	size_t room = gmt_excess(width, strlen(lead));
	int margin = 0;
	gmt_style_write(out, style, "%s", lead);
	do {
		size_t length = strlen(text);
		if (length > room) {
			const char *space = last_break(text, room + 1);
			length = space && space > text ? (size_t)(space - text)
						       : strcspn(text + 1, " ") + 1;
		}
		gmt_out_line(out, "%*s%.*s", margin, "", (int)length, text);
		text += length + strspn(text + length, " ");
		margin = indent;
		room = gmt_excess(width, (size_t)indent);
	} while (*text);
}

const char *gmt_text_shell_word(struct gmt_arena *arena, const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
	const char *quoted = "'";
	if (*text && !text[strspn(text, plain)])
		return text;
	for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1)
		quoted = gmt_arena_printf(arena, "%s%.*s'\\''", quoted, (int)(quote - text), text);
	return gmt_arena_printf(arena, "%s%s'", quoted, text);
}
