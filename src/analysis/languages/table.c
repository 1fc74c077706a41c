#include "analysis/languages/table.h"

const struct gmt_language_rules *const gmt_languages[] = {
#define GMT_LANGUAGE(id) &gmt_language_##id,
#include "analysis/languages/languages.def"
	NULL,
};

/* For a runtime whose stacks are not read, such as Java. */
static const struct gmt_language_rules unknown = {
	.frees_late = true,
	.fixes.growth = "free each buffer after its last use, or limit how many are kept",
	.fixes.garbage = "free it after its last use",
	.fixes.uncollected = "free it after its last use, rather than leave that to the collector",
};

const struct gmt_language_rules *gmt_language_of(const struct gmt_snapshot *snapshot,
						 uint32_t stack)
{
	const struct gmt_language_rules *const *row = gmt_languages;
	while (*row && !gmt_same_text((*row)->name, snapshot->process.language))
		row++;
	const struct gmt_language_rules *language = *row ? *row : &unknown;
	if (language == &gmt_language_native)
		return language;
	for (; stack != GMT_NONE; stack = snapshot->stacks.items[stack].caller) {
		const struct gmt_frame *frame =
			&snapshot->frames.items[snapshot->stacks.items[stack].frame];
		if (frame->module == GMT_NONE && frame->file)
			return gmt_ends_with(frame->file, ".py") ? &gmt_language_python : language;
	}
	return language;
}
