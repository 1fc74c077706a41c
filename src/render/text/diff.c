#include <inttypes.h>

#include "base/units.h"
#include "render/common/render.h"
#include "render/export/json_parts.h"

enum { MAX_CHANGES = 20 };

static const struct {
	const char *name;
	const char *key;
	size_t offset;
} parts[] = {
	{ "total", "total_bytes", offsetof(struct gmt_breakdown, total_bytes) },
	{ "live", "live_bytes", offsetof(struct gmt_breakdown, live_bytes) },
	{ "pool reserve", "pool_reserve_bytes", offsetof(struct gmt_breakdown, reserve_bytes) },
	{ "context", "context_bytes", offsetof(struct gmt_breakdown, context_bytes) },
};

static uint64_t part_bytes(const struct gmt_diff *diff, size_t part, enum gmt_diff_side side)
{
	return *(const uint64_t *)((const char *)&diff->sums[side] + parts[part].offset);
}

static void write_row(const struct gmt_rendering *rendering, uint64_t before, uint64_t after,
		      const char *what)
{
	const char *change =
		gmt_arena_printf(rendering->arena, "%s%s", after < before ? "-" : "+",
				 gmt_size(gmt_max(before, after) - gmt_min(before, after)).text);
	gmt_out_line(rendering->out, "%11s %10s %10s  %s", before == after ? "" : change,
		     gmt_size(before).text, gmt_size(after).text, what);
}

static const char *describe(struct gmt_arena *arena, const struct gmt_change *change)
{
	if (!change->site)
		return gmt_arena_printf(arena, "reserve of the pool %s", change->pool->name);
	const char *what = gmt_breakdown_describe(arena, change->snapshot, change->site,
						  change->count[GMT_DIFF_AFTER]);
	const char *place = gmt_blame_text(arena, change->snapshot, change->place.location);
	if (change->category == GMT_CATEGORY_CONTEXT)
		return gmt_arena_printf(arena, "%s, %s", what, place);
	return gmt_arena_printf(arena, "%s (was %" PRIu64 "), %s", what,
				change->count[GMT_DIFF_BEFORE], place);
}

void gmt_render_diff_text(const struct gmt_rendering *rendering, const struct gmt_diff *diff)
{
	gmt_out_line(rendering->out, "%11s %10s %10s", "change", "before", "after");
	if (diff->processes[GMT_DIFF_BEFORE] > 1 || diff->processes[GMT_DIFF_AFTER] > 1)
		gmt_out_line(rendering->out, "%11s %10zu %10zu  processes", "",
			     diff->processes[GMT_DIFF_BEFORE], diff->processes[GMT_DIFF_AFTER]);
	for (size_t i = 0; i < GMT_LENGTH(parts); i++)
		write_row(rendering, part_bytes(diff, i, GMT_DIFF_BEFORE),
			  part_bytes(diff, i, GMT_DIFF_AFTER), parts[i].name);
	gmt_out_raw(rendering->out, diff->changes.count ? "\n" : "\nNo site changed.\n");

	size_t shown =
		rendering->all ? diff->changes.count : gmt_min(diff->changes.count, MAX_CHANGES);
	for (size_t i = 0; i < shown; i++) {
		const struct gmt_change *change = &diff->changes.items[i];
		write_row(rendering, change->bytes[GMT_DIFF_BEFORE], change->bytes[GMT_DIFF_AFTER],
			  describe(rendering->arena, change));
	}
	if (shown < diff->changes.count)
		gmt_out_line(rendering->out, "and %zu smaller change%s, which --all lists",
			     diff->changes.count - shown, gmt_plural(diff->changes.count - shown));
}

void gmt_render_diff_json(const struct gmt_rendering *rendering, const struct gmt_diff *diff)
{
	struct gmt_json json = { .out = rendering->out };
	gmt_json_open(&json, NULL, '{');
	for (enum gmt_diff_side side = GMT_DIFF_BEFORE; side <= GMT_DIFF_AFTER; side++) {
		gmt_json_open(&json, side == GMT_DIFF_BEFORE ? "before" : "after", '{');
		gmt_json_number(&json, "processes", diff->processes[side]);
		for (size_t i = 0; i < GMT_LENGTH(parts); i++)
			gmt_json_number(&json, parts[i].key, part_bytes(diff, i, side));
		gmt_json_close(&json, '}');
	}
	gmt_json_open(&json, "changes", '[');
	GMT_EACH(change, diff->changes) {
		gmt_json_break(&json);
		gmt_json_open(&json, NULL, '{');
		gmt_json_text(&json, "category", gmt_category_names[change->category]);
		gmt_json_text(&json, "kind",
			      change->site ? gmt_kind_names[change->site->kind] : "pool");
		gmt_json_text(&json, "label",
			      change->site ? change->site->label : change->pool->name);
		gmt_json_signed(&json, "change_bytes", gmt_change_bytes(change));
		gmt_json_number(&json, "before_bytes", change->bytes[GMT_DIFF_BEFORE]);
		gmt_json_number(&json, "after_bytes", change->bytes[GMT_DIFF_AFTER]);
		gmt_json_number(&json, "before_count", change->count[GMT_DIFF_BEFORE]);
		gmt_json_number(&json, "after_count", change->count[GMT_DIFF_AFTER]);
		gmt_json_frame(&json, "user_frame", change->place.location);
		gmt_json_stack(&json, "stack", change->snapshot,
			       change->site ? change->site->stack : change->pool->stack);
		gmt_json_close(&json, '}');
	}
	gmt_json_close(&json, ']');
	gmt_json_close(&json, '}');
	gmt_out_raw(rendering->out, "\n");
}
