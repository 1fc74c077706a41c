#include <errno.h>

#include "base/utf8.h"
#include "support/random.h"
#include "support/text.h"

static const char *line_of(const char *text)
{
	gmt_out_line(capture_start(), "%s", text);
	return capture_end();
}

Test(out, line_cannot_act_on_the_terminal)
{
	cr_expect_str_eq(line_of("tr\xC3\xA9s \xF0\x9F\x98\x80  "),
			 "tr\xC3\xA9s \xF0\x9F\x98\x80\n");
	cr_expect_str_eq(line_of("\x1B[2J\nNo leak"), "\\x1b[2J\\x0aNo leak\n");
	cr_expect_str_eq(line_of("\xC2\x9B"), "\\xc2\\x9b\n");
	cr_expect_str_eq(line_of("\xE2\x80\xAEyp\xE2\x80\xAC"),
			 "\\xe2\\x80\\xaeyp\\xe2\\x80\\xac\n");
	cr_expect_str_eq(line_of("caf\xE9"), "caf\\xe9\n");
}

Test(out, any_text_becomes_one_line_of_printable_utf8)
{
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(2000); round++) {
		const char *at = line_of(random_text(40));
		uint32_t point = 0;
		size_t length;
		while ((length = gmt_utf8_decode(at, &point)) && point >= 0x20 &&
		       (point < 0x7F || point >= 0xA0))
			at += length;
		cr_assert_str_eq(at, "\n", "round %lu", round);
	}
}

Test(out, long_line_is_cut_visibly)
{
	cr_expect_eq(strlen(line_of(gmt_arena_printf(&arena, "%04000d", 0))), 4001);
	const char *cut = line_of(gmt_arena_printf(&arena, "%09000d", 0));
	cr_assert_eq(strlen(cut), 4004);
	cr_expect_str_eq(cut + 3999, "0...\n");
}

Test(out, special_characters_get_their_replacements)
{
	gmt_out_escaped(capture_start(), "a<b\n\t", "<\n", (const char *[]){ "&lt;", "&#10;" });
	cr_expect_str_eq(capture_end(), "a&lt;b&#10;\\x09");
}

Test(out, more_than_a_buffer_arrives_whole)
{
	struct gmt_out *out = capture_start();
	const char *text = gmt_arena_printf(&arena, "%050000d", 7);
	gmt_out_number(out, 0);
	gmt_out_raw(out, text);
	gmt_out_number(out, UINT64_MAX);
	cr_expect_str_eq(capture_end(), gmt_arena_printf(&arena, "0%s18446744073709551615", text));
}

Test(out, first_failure_is_remembered)
{
	struct gmt_out out;
	gmt_out_init(&out, -1);
	gmt_out_raw(&out, gmt_arena_printf(&arena, "%050000d", 7));
	cr_expect_eq(gmt_out_flush(&out), EBADF);
	cr_expect_eq(gmt_out_flush(&out), EBADF);
}
