#include <criterion/criterion.h>

#include "base/utf8.h"

Test(utf8, encodes_each_length)
{
	static const struct {
		uint32_t point;
		const char *bytes;
	} cases[] = {
		{ 0x7F, "\x7F" },
		{ 0x80, "\xC2\x80" },
		{ 0x7FF, "\xDF\xBF" },
		{ 0x800, "\xE0\xA0\x80" },
		{ 0xFFFF, "\xEF\xBF\xBF" },
		{ 0x10000, "\xF0\x90\x80\x80" },
		{ 0x10FFFF, "\xF4\x8F\xBF\xBF" },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++) {
		char bytes[GMT_UTF8_MAX_BYTES + 1] = "";
		cr_expect_eq(gmt_utf8_encode(cases[i].point, bytes), strlen(cases[i].bytes));
		cr_expect_str_eq(bytes, cases[i].bytes);
	}
}

Test(utf8, every_character_but_the_surrogates_decodes_to_itself)
{
	for (uint32_t point = 1; point <= 0x10FFFF; point++) {
		char bytes[GMT_UTF8_MAX_BYTES + 1] = "";
		uint32_t decoded = 0;
		size_t length = gmt_utf8_encode(point, bytes);
		bool survived = gmt_utf8_decode(bytes, &decoded) == length && decoded == point;
		if (survived == (point >= 0xD800 && point <= 0xDFFF))
			cr_assert_fail("U+%04X", point);
	}
}

Test(utf8, refuses_what_is_overlong_cut_or_too_high)
{
	static const char *const cases[] = {
		"\x80", "\xC0\xAF",  "\xE0\x9F\xBF",	 "\xF0\x8F\xBF\xBF",
		"\xC3", "\xE2\x82z", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80",
		"\xFF",
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++) {
		uint32_t point;
		cr_expect_eq(gmt_utf8_decode(cases[i], &point), 0, "case %zu", i);
	}
}
