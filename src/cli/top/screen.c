#include "cli/top/screen.h"

#include <langinfo.h>
#include <stdio.h>
#include <unistd.h>
#include <wchar.h>

#include "base/utf8.h"

#define CUT_MARK "..."

enum { MAX_TEXT_BYTES = 4096, CUT_COLUMNS = sizeof(CUT_MARK) - 1 };

struct glyph {
	char text[8];
	int columns;
};

/* Joiners, selectors and tags show as nothing, and terminals disagree on what they do to widths. */
static bool is_invisible(uint32_t point)
{
	return (point >= 0x200B && point <= 0x200F) || (point >= 0x2060 && point <= 0x206F) ||
	       (point >= 0xFE00 && point <= 0xFE0F) || point == 0xFEFF || point >= 0xE0000;
}

static struct glyph next_glyph(const char **text)
{
	struct glyph glyph = { .columns = -1 };
	uint32_t point = 0;
	size_t length = gmt_utf8_decode(*text, &point);
	if (length && !gmt_out_is_unsafe(point) && !is_invisible(point) &&
	    (length == 1 || strcmp(nl_langinfo(CODESET), "UTF-8") == 0))
		glyph.columns = wcwidth((wchar_t)point);
	if (glyph.columns >= 0) {
		memcpy(glyph.text, *text, length);
		*text += length;
	} else {
		glyph.columns = snprintf(glyph.text, sizeof(glyph.text), "\\x%02x",
					 (unsigned char)*(*text)++);
	}
	return glyph;
}

int gmt_screen_width(const char *text)
{
	int columns = 0;
	while (*text)
		columns += next_glyph(&text).columns;
	return columns;
}

static void start_row(struct gmt_screen *screen)
{
	screen->column = 0;
	if (!screen->is_full || screen->row >= screen->rows)
		return;
	gmt_out_raw(&screen->out, "\033[");
	gmt_out_number(&screen->out, (uint64_t)screen->row + 1);
	gmt_out_raw(&screen->out, "H");
}

void gmt_screen_begin(struct gmt_screen *screen, bool is_full, int rows, int columns)
{
	gmt_out_init(&screen->out, STDOUT_FILENO);
	screen->is_full = is_full;
	screen->is_styled = gmt_style_applies(STDOUT_FILENO);
	screen->rows = rows;
	screen->columns = columns;
	screen->row = 0;
	start_row(screen);
}

static void draw(struct gmt_screen *screen, enum gmt_style style, int end, const char *text)
{
	bool is_cut = gmt_screen_width(text) > end - screen->column;
	bool is_marked = is_cut && end - screen->column > CUT_COLUMNS;
	bool is_styled = screen->is_styled && style != GMT_STYLE_PLAIN;
	gmt_out_raw(&screen->out, is_styled ? gmt_style_code(style) : "");
	while (*text) {
		struct glyph glyph = next_glyph(&text);
		if (screen->column + glyph.columns > end - (is_marked ? CUT_COLUMNS : 0))
			break;
		gmt_out_raw(&screen->out, glyph.text);
		screen->column += glyph.columns;
	}
	gmt_out_raw(&screen->out, is_marked ? CUT_MARK : "");
	screen->column += is_marked ? CUT_COLUMNS : 0;
	gmt_out_raw(&screen->out, is_styled ? gmt_style_code(GMT_STYLE_PLAIN) : "");
}

void gmt_screen_put(struct gmt_screen *screen, enum gmt_style style, const char *format, ...)
{
	char text[MAX_TEXT_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (screen->row < screen->rows)
		draw(screen, style, screen->columns, text);
}

void gmt_screen_cell(struct gmt_screen *screen, enum gmt_style style, int width, const char *text)
{
	int end =
		screen->column + width < screen->columns ? screen->column + width : screen->columns;
	if (screen->row >= screen->rows)
		return;
	draw(screen, style, end, text);
	for (; screen->column < end; screen->column++)
		gmt_out_raw(&screen->out, " ");
}

void gmt_screen_end_line(struct gmt_screen *screen)
{
	/* After a full line the cursor is on its last character, which would be erased. */
	if (screen->row < screen->rows && !screen->is_full)
		gmt_out_raw(&screen->out, "\n");
	else if (screen->row < screen->rows && screen->column < screen->columns)
		gmt_out_raw(&screen->out, "\033[K");
	screen->row++;
	start_row(screen);
}

void gmt_screen_skip_to(struct gmt_screen *screen, int row)
{
	while (screen->is_full && screen->row < row)
		gmt_screen_end_line(screen);
}

int gmt_screen_finish(struct gmt_screen *screen)
{
	gmt_screen_skip_to(screen, screen->rows);
	return gmt_out_flush(&screen->out);
}
