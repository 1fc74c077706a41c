#include "text.h"

#include <sys/mman.h>
#include <unistd.h>

#include "random.h"

struct gmt_arena arena;

static struct gmt_out captured;

struct gmt_out *capture_start(void)
{
	gmt_out_init(&captured, memfd_create("captured", 0));
	return &captured;
}

char *capture_end(void)
{
	int error = gmt_out_flush(&captured);
	off_t length = lseek(captured.fd, 0, SEEK_END);
	char *text = gmt_arena_alloc(&arena, (size_t)length + 1, 1);
	if (error || !text || pread(captured.fd, text, (size_t)length, 0) != length)
		cr_assert_fail("the output could not be captured");
	close(captured.fd);
	return text;
}

char *random_text(size_t max_bytes)
{
	static const char right_to_left[] = { (char)0xE2, (char)0x80, (char)0xAE, 0 };
	static const char *const pieces[] = {
		"a",	    "\"",	   "\\",	   "\n",	   ",\n",
		"\xC3\xA9", right_to_left, "\xED\xA0\x80", "\xC2\x9B",	   "\xF0\x9F\x98\x80",
		"\x1B[2J",  "\\u0000",	   "\xF0\x9F",	   "\xEF\xBF\xBF", "\xF4\x8F\xBA\x80",
	};
	char *text = gmt_arena_alloc(&arena, max_bytes + 1, 1);
	for (size_t left = random_between(0, max_bytes), used = 0; left;) {
		char byte[] = { (char)random_between(1, 255), '\0' };
		const char *piece =
			random_one_in(3) ? byte : pieces[random_between(0, GMT_LENGTH(pieces) - 1)];
		for (; *piece && left; left--)
			text[used++] = *piece++;
	}
	return text;
}

char *mutate(const char *text, size_t *length)
{
	enum { MAX_CHANGES = 4, MAX_RUN_BYTES = 16 };
	static const char telling[] = "0123456789-.e\"{}[],: \r\n#*";
	char *copy = gmt_arena_alloc(&arena, *length + MAX_CHANGES * MAX_RUN_BYTES + 1, 1);
	memcpy(copy, text, *length);
	for (size_t left = random_scale(1, MAX_CHANGES); left && *length; left--) {
		size_t at = random_between(0, *length - 1);
		size_t run = random_scale(1, gmt_min(MAX_RUN_BYTES, *length - at));
		switch (random_between(0, 3)) {
		case 0:
			copy[at] = (char)random_word();
			break;
		case 1:
			copy[at] = telling[random_between(0, strlen(telling) - 1)];
			break;
		case 2:
			*length -= run;
			memmove(copy + at, copy + at + run, *length - at);
			break;
		default:
			memmove(copy + at + run, copy + at, *length - at);
			*length += run;
		}
	}
	copy[*length] = '\0';
	return copy;
}

const char *replace(const char *text, const char *old, const char *new)
{
	const char *at = strstr(text, old);
	if (!at) {
		cr_assert_fail("there is no '%s' to replace", old);
		return text;
	}
	return gmt_arena_printf(&arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}
