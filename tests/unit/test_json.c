#include <jansson.h>

#include "base/json.h"
#include "support/random.h"
#include "support/text.h"

Test(json, nests_with_commas_and_breaks_in_the_right_places)
{
	struct gmt_json json = { .out = capture_start() };
	gmt_json_open(&json, NULL, '{');
	gmt_json_open(&json, "empty", '[');
	gmt_json_close(&json, ']');
	gmt_json_break(&json);
	gmt_json_open(&json, "a\"b", '[');
	gmt_json_bool(&json, NULL, true);
	gmt_json_text(&json, NULL, NULL);
	gmt_json_optional(&json, NULL, GMT_NONE);
	gmt_json_optional(&json, NULL, 0);
	gmt_json_close(&json, ']');
	gmt_json_signed(&json, "low", INT64_MIN);
	gmt_json_close(&json, '}');
	cr_expect_str_eq(capture_end(), "{\"empty\":[],\n\"a\\\"b\":[true,null,null,0],"
					"\"low\":-9223372036854775808}");
}

static const char *real(double number)
{
	gmt_json_real(&(struct gmt_json){ .out = capture_start() }, NULL, number);
	return capture_end();
}

Test(json, reals_have_six_decimals_or_are_null)
{
	cr_expect_str_eq(real(1798170000.25), "1798170000.250000");
	cr_expect_str_eq(real(0.000004), "0.000004");
	cr_expect_str_eq(real(1.9999999), "2.000000");
	cr_expect_str_eq(real(-1), "null");
	cr_expect_str_eq(real(__builtin_inf()), "null");
	cr_expect_str_eq(real(__builtin_nan("")), "null");
}

Test(json, any_bytes_pass_through_a_strict_parser_and_can_be_restored)
{
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(3000); round++) {
		const char *text = random_text(30);
		gmt_json_text(&(struct gmt_json){ .out = capture_start() }, NULL, text);
		json_t *parsed = json_loads(capture_end(), JSON_DECODE_ANY, NULL);
		cr_assert(json_is_string(parsed), "round %lu", round);

		char *restored = (char *)gmt_arena_copy(&arena, json_string_value(parsed));
		json_decref(parsed);
		gmt_json_restore_bytes(restored);
		cr_assert_str_eq(restored, text, "round %lu", round);
	}
}
