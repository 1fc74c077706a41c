#include <inttypes.h>

#include "base/units.h"
#include "render/text/text.h"

enum { MAX_CHANGES = 20, MAX_PEAK_CHANGES = 5 };

static void write_row(const struct gmt_rendering *rendering, uint64_t before, uint64_t after,
		      const char *what)
{
	const char *change =
		gmt_arena_printf(rendering->arena, "%s%s", after < before ? "-" : "+",
				 gmt_size(gmt_max(before, after) - gmt_min(before, after)).text);
	gmt_out_line(rendering->out, "%11s %10s %10s  %s", before == after ? "" : change,
		     gmt_size(before).text, gmt_size(after).text, what);
}

/* Those that changed, unless nothing but the sum is known. */
static void write_roles(const struct gmt_rendering *rendering, const struct gmt_roles roles[2])
{
	const uint64_t *before = roles[GMT_DIFF_BEFORE].bytes, *after = roles[GMT_DIFF_AFTER].bytes;
	bool is_known = false;
	for (size_t i = 0; i < GMT_ROLE_COUNT; i++) {
		enum gmt_role role = gmt_role_order[i];
		is_known |= role != GMT_ROLE_OTHER && (before[role] || after[role]);
		if (is_known && before[role] != after[role])
			write_row(rendering, before[role], after[role],
				  gmt_arena_printf(rendering->arena, "  %s", gmt_role_words(role)));
	}
}

/* "weights in 8 tensors", or if the line has other roles too "8 tensors...: mostly weights". */
static const char *describe_live(struct gmt_arena *arena, const struct gmt_change *change,
				 const char *what, const char *place)
{
	enum gmt_role role = gmt_change_role(change);
	bool is_named = role != GMT_ROLE_OTHER && role != GMT_ROLE_WORKSPACE;
	bool is_mixed = false;
	for (enum gmt_diff_side side = GMT_DIFF_BEFORE; side <= GMT_DIFF_AFTER; side++)
		is_mixed |= change->roles[side].bytes[role] != change->bytes[side];
	const char *rest = gmt_arena_printf(arena, "%s (was %" PRIu64 "), %s", what,
					    change->count[GMT_DIFF_BEFORE], place);
	if (!is_named)
		return rest;
	return is_mixed ? gmt_arena_printf(arena, "%s: mostly %s", rest, gmt_role_words(role))
			: gmt_arena_printf(arena, "%s in %s", gmt_role_words(role), rest);
}

static const char *describe(struct gmt_arena *arena, const struct gmt_change *change)
{
	if (!change->site)
		return gmt_arena_printf(arena, "reserve of the pool %s", change->pool->name);
	const char *what =
		gmt_breakdown_describe(arena, change->site, change->count[GMT_DIFF_AFTER]);
	const char *place = gmt_blame_text(arena, change->snapshot, change->place.location);
	if (change->category == GMT_CATEGORY_CONTEXT || change->site->role == GMT_ROLE_WORKSPACE)
		return gmt_arena_printf(arena, "%s, %s", what, place);
	return describe_live(arena, change, what, place);
}

static void write_changes(const struct gmt_rendering *rendering, const struct gmt_diff *diff,
			  size_t most)
{
	size_t shown = rendering->all ? diff->changes.count : gmt_min(diff->changes.count, most);
	for (size_t i = 0; i < shown; i++) {
		const struct gmt_change *change = &diff->changes.items[i];
		write_row(rendering, change->bytes[GMT_DIFF_BEFORE], change->bytes[GMT_DIFF_AFTER],
			  describe(rendering->arena, change));
	}
	if (shown < diff->changes.count)
		gmt_out_line(rendering->out, "and %zu smaller change%s, which --all lists",
			     diff->changes.count - shown, gmt_plural(diff->changes.count - shown));
}

/* Not so where memory only ever rose, and the peak is the end. */
static bool peaks_say_more(const struct gmt_diff *diff)
{
	return diff->peaks && diff->peaks->changes.count &&
	       (diff->peak_live_bytes[GMT_DIFF_BEFORE] != diff->sums[GMT_DIFF_BEFORE].live_bytes ||
		diff->peak_live_bytes[GMT_DIFF_AFTER] != diff->sums[GMT_DIFF_AFTER].live_bytes);
}

void gmt_render_diff_text(const struct gmt_rendering *rendering, const struct gmt_diff *diff)
{
	const struct gmt_breakdown *before = &diff->sums[GMT_DIFF_BEFORE];
	const struct gmt_breakdown *after = &diff->sums[GMT_DIFF_AFTER];
	gmt_out_line(rendering->out, "%11s %10s %10s", "change", "before", "after");
	if (diff->processes[GMT_DIFF_BEFORE] > 1 || diff->processes[GMT_DIFF_AFTER] > 1)
		gmt_out_line(rendering->out, "%11s %10zu %10zu  processes", "",
			     diff->processes[GMT_DIFF_BEFORE], diff->processes[GMT_DIFF_AFTER]);
	write_row(rendering, before->total_bytes, after->total_bytes, "total");
	write_row(rendering, before->live_bytes, after->live_bytes, "live");
	write_roles(rendering, diff->roles);
	write_row(rendering, before->reserve_bytes, after->reserve_bytes, "pool reserve");
	write_row(rendering, before->context_bytes, after->context_bytes, "context");
	write_row(rendering, diff->peak_total_bytes[GMT_DIFF_BEFORE],
		  diff->peak_total_bytes[GMT_DIFF_AFTER], "peak total");
	write_row(rendering, diff->peak_live_bytes[GMT_DIFF_BEFORE],
		  diff->peak_live_bytes[GMT_DIFF_AFTER], "peak live");
	write_roles(rendering, diff->peak_roles);
	gmt_out_raw(rendering->out, "\n");
	if (!diff->changes.count)
		gmt_out_line(rendering->out, "No site changed%s.",
			     peaks_say_more(diff) ? " in what it holds at the end" : "");
	write_changes(rendering, diff, MAX_CHANGES);
	if (peaks_say_more(diff)) {
		gmt_out_raw(rendering->out, "\nAt the peak of live memory:\n");
		write_changes(rendering, diff->peaks, MAX_PEAK_CHANGES);
	}
}
