/* The parser of suppression files, and the matching of its patterns. */
#include "analysis/suppress.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct gmt_arena arena = { 0 };
	struct gmt_suppressions suppressions = { 0 };
	struct gmt_error error;
	char *text = memcpy(gmt_arena_alloc(&arena, size + 1, 1), data, size);
	if (!gmt_suppress_parse(&arena, "input", text, size, &suppressions, &error)) {
		PROMISE(gmt_starts_with(error.text, "input:"));
		suppressions.count = 0;
	}
	size_t line = 0;
	GMT_EACH(each, suppressions) {
		const char *pattern = each->pattern;
		PROMISE(each->line > line && *pattern && !strchr(pattern, '\n'));
		PROMISE(strpbrk(pattern, "^$") || gmt_suppress_matches(pattern, pattern));
		gmt_suppress_matches(pattern, text);
		line = each->line;
	}
	gmt_arena_finish(&arena);
	return 0;
}
