#include "analysis/advice/sizes.h"

#include "analysis/common/blame.h"
#include "analysis/frameworks/table.h"
#include "base/units.h"

enum { STEP_PERCENT = 5, SPARE_SHARE = 8 };

/* Kernels and libraries are loaded after the buffers have been made. The most is what llama.cpp
 * leaves for them when it chooses the settings itself. */
#define LEAST_SPARE_BYTES (256 * GMT_MIB)
#define MOST_SPARE_BYTES GMT_GIB

static bool is_sized_by(const struct gmt_size_setting *setting, const struct gmt_snapshot *snapshot,
			uint32_t stack)
{
	for (size_t i = 0; i < GMT_LENGTH(setting->functions) && setting->functions[i]; i++)
		if (gmt_blame_passes_through(snapshot, stack, setting->functions[i]))
			return true;
	return false;
}

/* With the request that failed. */
static uint64_t bytes_sized_by(const struct gmt_size_setting *setting,
			       const struct gmt_budget *budget)
{
	const struct gmt_snapshot *snapshot = budget->snapshot;
	const struct gmt_failure *failure = budget->failure;
	uint64_t bytes =
		is_sized_by(setting, snapshot, failure->stack) ? failure->request_bytes : 0;
	GMT_EACH(share, failure->sites) {
		if (is_sized_by(setting, snapshot, snapshot->sites.items[share->site].stack))
			bytes += share->bytes;
	}
	return bytes;
}

static uint64_t missing_bytes(const struct gmt_budget *budget)
{
	uint64_t spare_bytes = gmt_min(gmt_max(budget->room_bytes / SPARE_SHARE, LEAST_SPARE_BYTES),
				       MOST_SPARE_BYTES);
	/* Weights come first, and the size of what follows them is not known yet. */
	if (budget->phase == GMT_PHASE_BUILD)
		spare_bytes *= 2;
	return gmt_excess(budget->needed_bytes + spare_bytes, budget->room_bytes);
}

static void advise_cut(struct gmt_arena *arena, const struct gmt_budget *budget,
		       const struct gmt_size_setting *setting, uint64_t bytes,
		       struct gmt_advice_list *list)
{
	unsigned percent = 100 - STEP_PERCENT;
	while (percent && bytes / 100 * (100 - percent) < missing_bytes(budget))
		percent -= STEP_PERCENT;
	uint64_t saves_bytes = bytes / 100 * (100 - percent);
	if (percent && saves_bytes)
		GMT_PUSH(
			arena, *list,
			(struct gmt_advice){
				setting->action,
				gmt_arena_printf(
					arena,
					"cutting %s to %u%% saves about %s, and makes room for this",
					setting->words, percent, gmt_size(saves_bytes).text),
				saves_bytes, true });
}

bool gmt_advise_on_sizes(struct gmt_arena *arena, const struct gmt_budget *budget,
			 struct gmt_advice_list *list)
{
	uint64_t sized_bytes = 0;
	/* They lie outside any pool, so they cannot make room under a pool's limit. */
	for (size_t i = 0; gmt_frameworks[i] && !budget->is_limited; i++) {
		for (const struct gmt_size_setting *setting = gmt_frameworks[i]->size_settings;
		     setting && setting->action; setting++) {
			uint64_t bytes = bytes_sized_by(setting, budget);
			advise_cut(arena, budget, setting, bytes, list);
			sized_bytes = gmt_max(sized_bytes, bytes);
		}
	}
	return sized_bytes > budget->needed_bytes / 3;
}
