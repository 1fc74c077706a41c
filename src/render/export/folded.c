/* Folded stacks, for flamegraph.pl and the tools that copy it: a line for each site, outermost
 * frame first. The format has no escapes, so a semicolon is spelt like a control character. */
#include "render/common/holdings.h"
#include "render/common/words.h"
#include "render/export/export.h"

static void write_name(struct gmt_out *out, const char *name, const char *after)
{
	gmt_out_escaped(out, name, ";", (const char *const[]){ "\\x3b" });
	gmt_out_raw(out, after);
}

static void write_holding(const struct gmt_rendering *rendering, const struct gmt_member *member,
			  const struct gmt_holding *holding)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	GMT_ARENA_ROOM(room, 16384) = { 0 };
	struct gmt_arena scratch = GMT_ARENA_IN(room);
	struct gmt_out *out = rendering->out;
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, holding->stack, &trace);
	if (rendering->job->members.count > 1)
		write_name(out, member->name, ";");
	write_name(out, gmt_device_label(&scratch, &snapshot->devices.items[holding->device]), ";");
	write_name(out, gmt_holding_category(holding), ";");
	for (size_t i = trace.count; i-- > 0;)
		write_name(out, gmt_blame_text(&scratch, snapshot, trace.items[i]), ";");
	/* Without the brackets, a name that ends in digits would be read as a second count. */
	gmt_out_raw(out, "[");
	write_name(out, holding->what, "] ");
	gmt_out_number(out, holding->bytes);
	gmt_out_raw(out, "\n");
	rendering->arena->failed |= scratch.failed;
	gmt_arena_finish(&scratch);
}

void gmt_render_folded(const struct gmt_rendering *rendering)
{
	GMT_EACH(member, rendering->job->members) {
		struct gmt_holdings holdings = gmt_holdings(rendering->arena, member);
		GMT_EACH(holding, holdings) {
			if (holding->category != GMT_CATEGORY_UNCHARGED && holding->bytes)
				write_holding(rendering, member, holding);
		}
	}
}
