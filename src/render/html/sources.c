/* The source lines that the HTML report shows: a few around each of the user's own frames. */
#include <stdio.h>

#include "render/common/words.h"
#include "render/html/parts.h"

enum { LINES_AROUND = 3, MAX_LINE_BYTES = 200, BUDGET_BYTES = 8 << 20 };

struct wanted_line {
	uint32_t file; /* among the page's texts */
	const struct gmt_call_place *place;
};

bool gmt_html_is_own(const struct gmt_call_place *place)
{
	const struct gmt_location *location = place->location;
	if (place->is_blamed)
		return true;
	if (!location->file || gmt_starts_with(location->file, "<frozen") ||
	    gmt_starts_with(location->file, "<package ") || gmt_blame_is_installed(location->file))
		return false;
	/* Under a script, native frames are its interpreter's or its packages'. */
	return !location->module ||
	       (!place->snapshot->process.language && !gmt_blame_is_installed(location->module));
}

static int by_file_and_line(const void *a, const void *b)
{
	const struct wanted_line *first = a;
	const struct wanted_line *second = b;
	int order = gmt_order(first->file, second->file);
	return order ? order
		     : gmt_order(first->place->location->line, second->place->location->line);
}

static void write_line(struct gmt_page *page, uint64_t number, const char *line, size_t length)
{
	char key[24];
	char text[MAX_LINE_BYTES + 4];
	size_t used = 0;
	size_t at = 0;
	length -= length && line[length - 1] == '\r';
	/* Past the limit, only to finish a character. */
	while (at < length && used < sizeof(text) - 1 &&
	       (used < MAX_LINE_BYTES || (line[at] & 0xC0) == 0x80)) {
		bool is_tab = line[at] == '\t';
		text[used++] = (char)(is_tab ? ' ' : line[at]);
		at += !is_tab || used % 4 == 0;
	}
	text[used] = '\0';
	snprintf(key, sizeof(key), "%llu", (unsigned long long)number);
	gmt_html_text(page, key, at < length ? gmt_arena_printf(page->arena, "%s...", text) : text);
}

/* Returns about how many bytes that took. */
static size_t write_file(struct gmt_page *page, const struct wanted_line *next,
			 const struct wanted_line *end)
{
	struct gmt_arena scratch = { 0 };
	const char *line =
		gmt_words_read_source(&scratch, next->place->snapshot, next->place->location->file);
	size_t bytes = 0;
	gmt_json_open(&page->json, gmt_arena_printf(&scratch, "%u", next->file), '{');
	for (uint64_t number = 1; line && *line && next < end; number++) {
		size_t length = strcspn(line, "\n");
		if (number + LINES_AROUND >= next->place->location->line) {
			write_line(page, number, line, length);
			bytes += gmt_min(length, MAX_LINE_BYTES);
		}
		while (next < end && number >= (uint64_t)next->place->location->line + LINES_AROUND)
			next++;
		line += length + (line[length] == '\n');
	}
	gmt_json_close(&page->json, '}');
	gmt_arena_finish(&scratch);
	return bytes;
}

void gmt_html_sources(struct gmt_page *page)
{
	GMT_LIST(struct wanted_line) list;
	if (!GMT_RESERVE(page->arena, list, page->calls.places.count))
		return;
	GMT_EACH(place, page->calls.places) {
		if (place->location->file && place->location->line && gmt_html_is_own(place))
			list.items[list.count++] = (struct wanted_line){
				gmt_calls_text(&page->calls, place->location->file), place
			};
	}
	GMT_SORT(list, by_file_and_line);

	size_t bytes = 0;
	gmt_json_open(&page->json, "sources", '{');
	for (size_t first = 0, end = 0; first < list.count && bytes < BUDGET_BYTES; first = end) {
		while (end < list.count && list.items[end].file == list.items[first].file)
			end++;
		bytes += write_file(page, list.items + first, list.items + end);
	}
	gmt_json_close(&page->json, '}');
}
