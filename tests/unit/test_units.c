#include "base/units.h"
#include "support/random.h"
#include "support/text.h"

Test(units, sizes_as_people_type_them)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} cases[] = {
		{ "0", 0 },
		{ "4096", 4096 },
		{ "12 bytes", 12 },
		{ "12B", 12 },
		{ "1k", GMT_KIB },
		{ "512M", 512 * GMT_MIB },
		{ "512Mi", 512 * GMT_MIB },
		{ "1.5GiB", 1536 * GMT_MIB },
		{ ".5g", 512 * GMT_MIB },
		{ "2 gb", 2 * GMT_GIB },
		{ " 2\xC2\xA0GB\r\n", 2 * GMT_GIB },
		{ "2\xE2\x80\xAFGbytes", 2 * GMT_GIB },
		{ "0.1K", 102 },
		{ "3TB", 3072 * GMT_GIB },
		{ "9007199254740993", (UINT64_C(1) << 53) + 1 },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++) {
		uint64_t bytes = 1;
		struct gmt_error error;
		cr_expect(gmt_size_parse(cases[i].text, &bytes, &error) && bytes == cases[i].bytes,
			  "'%s' gave %lu", cases[i].text, bytes);
	}
}

Test(units, bad_size_is_quoted_with_the_reason)
{
	static const char *const cases[][2] = {
		{ "", "not a size" },	      { "G", "not a size" },
		{ ".", "not a size" },	      { "-1G", "not a size" },
		{ "1e9", "not a size" },      { "1.2.3M", "not a size" },
		{ "5 MiBs", "not a size" },   { "5iB", "not a size" },
		{ "1 000M", "not a size" },   { "80%", "not a size" },
		{ "1,5G", "has a comma" },    { "1.5", "fraction of a byte" },
		{ "99999999T", "too large" },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++) {
		uint64_t bytes = 1;
		struct gmt_error error = { "" };
		cr_expect(!gmt_size_parse(cases[i][0], &bytes, &error) && bytes == 1);
		expect_contains(error.text, gmt_arena_printf(&arena, "'%s'", cases[i][0]));
		expect_contains(error.text, cases[i][1]);
	}
}

Test(units, sizes_as_reports_show_them)
{
	cr_expect_str_eq(gmt_size(0).text, "0 B");
	cr_expect_str_eq(gmt_size(1023).text, "1023 B");
	cr_expect_str_eq(gmt_size(1024).text, "1.0 KiB");
	cr_expect_str_eq(gmt_size(4 * GMT_MIB).text, "4.0 MiB");
	cr_expect_str_eq(gmt_size(10 * GMT_MIB - 1).text, "10 MiB");
	cr_expect_str_eq(gmt_size(9998 * GMT_MIB).text, "9998 MiB");
	cr_expect_str_eq(gmt_size(42291 * GMT_MIB).text, "41.3 GiB");
	cr_expect_str_eq(gmt_size(UINT64_MAX).text, "17179869184 GiB");
}

Test(units, shown_size_can_be_typed_back_to_within_a_twentieth)
{
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(5000); round++) {
		uint64_t bytes = random_scale(1, UINT64_C(1) << 60), typed = 0;
		struct gmt_error error;
		cr_assert(gmt_size_parse(gmt_size(bytes).text, &typed, &error) &&
				  gmt_max(bytes, typed) - gmt_min(bytes, typed) <= bytes / 20,
			  "%lu came back as %lu", bytes, typed);
	}
}

Test(units, durations)
{
	cr_expect_str_eq(gmt_duration(-3).text, "0.0 s");
	cr_expect_str_eq(gmt_duration(__builtin_nan("")).text, "0.0 s");
	cr_expect_str_eq(gmt_duration(0.4).text, "0.4 s");
	cr_expect_str_eq(gmt_duration(35.2).text, "35 s");
	cr_expect_str_eq(gmt_duration(12 * 60).text, "12 min");
	cr_expect_str_eq(gmt_duration(5 * 3600).text, "5 h");
	cr_expect_str_eq(gmt_duration(9 * 86400).text, "9 days");
	cr_expect_str_eq(gmt_duration(__builtin_inf()).text, "11574074074 days");
}
