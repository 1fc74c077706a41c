#include <fnmatch.h>

#include "analysis/suppress.h"
#include "support/random.h"
#include "support/stacks.h"
#include "support/text.h"

static struct gmt_suppressions list;
static struct gmt_error error;

static bool parse_bytes(const char *text, size_t length)
{
	return gmt_suppress_parse(&arena, "s.txt", text, length, &list, &error);
}

static bool parse(const char *text)
{
	return parse_bytes(text, strlen(text));
}

/* As "2:first 4:second ", or the error. */
static const char *listing(bool parsed)
{
	const char *text = "";
	GMT_EACH(entry, list)
		text = gmt_arena_printf(&arena, "%s%zu:%s ", text, entry->line, entry->pattern);
	return parsed ? text : error.text;
}

Test(suppress, editors_habits_do_not_matter)
{
	static const char *const files[] = {
		"leak:one\n\nleak:two words\n",
		"leak:one\n# comment\nleak:two words",
		"\xEF\xBB\xBFleak:one\r\n\r\nleak:two words\r\n\x1A",
		"leak:one\r\rleak:two words\r",
		"  leak : one \t\n \t \n\tLEAK:two words   # why\n",
		"leak:\xC2\xA0one\xC2\xA0\n\n\xEF\xBB\xBFleak:two words\n",
	};
	for (size_t i = 0; i < GMT_LENGTH(files); i++)
		cr_expect_str_eq(listing(parse(files[i])), "1:one 3:two words ", "file %zu", i);
	cr_expect_str_eq(listing(parse("")), "");
}

Test(suppress, utf16_in_either_order)
{
	static const char little[] = "\xFF\xFEl\0e\0a\0k\0:\0\xE9\0\x3D\xD8\0\xDE\r\0\n\0";
	static const char big[] = "\xFE\xFF\0l\0e\0a\0k\0:\0\xE9\xD8\x3D\xDE\0";
	const char *expected = "1:\xC3\xA9\xF0\x9F\x98\x80 ";
	cr_expect_str_eq(listing(parse_bytes(little, sizeof(little) - 1)), expected);
	cr_expect_str_eq(listing(parse_bytes(big, sizeof(big) - 1)), expected);
}

Test(suppress, colons_and_hashes_may_be_part_of_a_name)
{
	cr_expect_str_eq(listing(parse("leak:at::f()::{lambda()#1}")), "1:at::f()::{lambda()#1} ");
}

Test(suppress, bad_line_is_named)
{
	static const char *const cases[][3] = {
		{ "leak:a\r\ntrain.py\r\n", "s.txt:2: line 2, 'train.py'", "it has no colon" },
		{ "\n\nrace:a", "s.txt:3: line 3, 'race:a'", "the only type is 'leak'" },
		{ "leak: # nothing", "s.txt:1: ", "the pattern is empty" },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++) {
		cr_assert_not(parse(cases[i][0]));
		expect_contains(error.text, cases[i][1]);
		expect_contains(error.text, cases[i][2]);
	}
	cr_assert_not(parse_bytes("leak:a\0b", 8));
	expect_contains(error.text, "s.txt: not a text file");
}

static bool is_tidy(const char *pattern)
{
	return *pattern && !strpbrk(pattern, "\r\n") && !strchr(" \t", *pattern) &&
	       !strchr(" \t", pattern[strlen(pattern) - 1]);
}

Test(suppress, mutated_file_is_refused_by_name_or_gives_tidy_patterns)
{
	static const char utf8[] = "\xEF\xBB\xBF# ours\r\nleak: ^a*b$ # c\n\n\tleak:train.py:31\r";
	static const char utf16[] = "\xFF\xFEl\0e\0a\0k\0:\0\xE9\0\x3D\xD8\0\xDE\r\0\n\0";
	uint64_t patterns = 0;
	for (uint64_t seed = 1; seed <= random_rounds(20000); seed++) {
		size_t length = (seed % 4 ? sizeof(utf8) : sizeof(utf16)) - 1;
		random_seed(seed);
		const char *text = mutate(seed % 4 ? utf8 : utf16, &length);
		bool sound = parse_bytes(text, length) || gmt_starts_with(error.text, "s.txt:");
		GMT_EACH(entry, list)
			sound &= is_tidy(entry->pattern);
		patterns += list.count;
		cr_assert(sound, "seed %lu", seed);
		gmt_arena_finish(&arena);
	}
	cr_expect_gt(patterns, 10000);
}

static void spell(char *word, size_t length, const char *letters)
{
	for (size_t i = 0; i < length; i++)
		word[i] = letters[random_between(0, strlen(letters) - 1)];
}

Test(suppress, matching_agrees_with_fnmatch)
{
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(20000); round++) {
		char core[8] = "", text[8] = "";
		bool at_start = random_one_in(2), at_end = random_one_in(2);
		spell(core, random_between(0, 5), "ab*");
		spell(text, random_between(1, 7), "ab");
		const char *pattern = gmt_arena_printf(&arena, "%s%s%s", at_start ? "^" : "", core,
						       at_end ? "$" : "");
		const char *glob = gmt_arena_printf(&arena, "%s%s%s", at_start ? "" : "*", core,
						    at_end ? "" : "*");
		cr_assert_eq(gmt_suppress_matches(pattern, text), fnmatch(glob, text, 0) == 0,
			     "'%s' on '%s'", pattern, text);
	}
}

static bool suppresses(const char *pattern)
{
	const struct gmt_snapshot *snapshot = STACK(native("/lib/libc10.so", "c10::make", NULL, 0),
						    script("/app/train.py", 31, "validate"));
	cr_assert(parse(gmt_arena_printf(&arena, "leak:nothing\nleak:%s", pattern)));
	return gmt_suppress_find(&list, snapshot, STACK_TOP) == &list.items[1];
}

Test(suppress, any_frames_function_file_line_or_module_counts)
{
	cr_expect(suppresses("^validate$"));
	cr_expect(suppresses("c10::"));
	cr_expect(suppresses("libc10.so"));
	cr_expect(suppresses("train.py"));
	cr_expect(suppresses("train.py:31"));
	cr_expect_not(suppresses("train.py:3"));
	cr_expect_not(suppresses("train.py:131"));
	cr_expect_not(suppresses("train:31"));
}
