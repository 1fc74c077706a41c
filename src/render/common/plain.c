#include "render/common/plain.h"

#include "base/out.h"

/* Spelt out at four bytes each, this many never make a gmt_out flush. */
enum { MAX_BYTES = 1000 };

const char *gmt_plain(struct gmt_arena *arena, const char *text)
{
	size_t length = 0;
	if (!text)
		return "";
	while (text[length] >= ' ' && text[length] <= '~')
		length++;
	if (!text[length] && length <= MAX_BYTES)
		return text;

	char start[MAX_BYTES + 1];
	length = strnlen(text, MAX_BYTES);
	for (int i = 0; i < 3 && (text[length] & 0xC0) == 0x80; i++)
		length--;
	memcpy(start, text, length);
	start[length] = '\0';

	struct gmt_out out;
	gmt_out_init(&out, -1);
	gmt_out_escaped(&out, start, NULL, NULL);
	return gmt_arena_printf(arena, "%.*s%s", (int)out.used, out.buffer,
				text[length] ? "..." : "");
}
