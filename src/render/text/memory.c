#include <inttypes.h>

#include "analysis/common/garbage.h"
#include "analysis/common/rows.h"
#include "base/units.h"
#include "render/text/parts.h"

enum { MAX_ROWS = 5, MAX_PEAK_ROWS = 4, NAME_COLUMNS = 28, ROW_INDENT = 16 };

/* Overhead below this share of the total is not worth a line of its own. */
enum { TRIFLE_SHARE = 100 };
/* A row with this share of live memory has its holder named, and with the next its parts. */
enum { HOLDER_SHARE = 20, PARTS_SHARE = 4 };
enum { MAX_TENSORS = 10 };

/* What is the same for all the lines about one GPU. */
struct table {
	const struct gmt_rendering *rendering;
	const struct gmt_snapshot *snapshot;
	uint32_t device;
	struct gmt_breakdown sum;
	int name_columns;
};

static void write_heading(const struct table *table, enum gmt_style style, const char *name,
			  const char *amount, const char *remark)
{
	const struct gmt_rendering *rendering = table->rendering;
	const char *lead =
		gmt_arena_printf(rendering->arena, "%-*s %10s", table->name_columns, name, amount);
	if (strlen(lead) + 3 + strlen(remark) > gmt_text_width(rendering->out)) {
		gmt_text_wrap(rendering->out, style, lead, (int)strlen(lead) + 3,
			      gmt_arena_printf(rendering->arena, "   %s", remark));
		return;
	}
	gmt_style_write(rendering->out, style, "%s", lead);
	gmt_out_line(rendering->out, "   %s", remark);
}

/* In a file a row is one line, for grep. On a narrow screen its place goes below it. */
static void write_row(const struct gmt_rendering *rendering, uint64_t bytes, const char *what,
		      const char *where)
{
	const char *lead = gmt_arena_printf(rendering->arena, "    %10s  ", gmt_size(bytes).text);
	const char *text = gmt_arena_printf(rendering->arena, "%s%s", what, where ? "," : "");
	if (ROW_INDENT + strlen(text) + (where ? 1 + strlen(where) : 0) >
	    gmt_text_width(rendering->out)) {
		gmt_text_wrap(rendering->out, GMT_STYLE_PLAIN, lead, ROW_INDENT, text);
		if (!where)
			return;
		gmt_style_write(rendering->out, GMT_STYLE_PLAIN, "%*s", ROW_INDENT, "");
	} else {
		gmt_style_write(rendering->out, GMT_STYLE_PLAIN, "%s%s%s", lead, text,
				where ? " " : "");
	}
	gmt_style_write(rendering->out, GMT_STYLE_STRONG, "%s", where ? where : "");
	gmt_out_raw(rendering->out, "\n");
}

static void write_site_row(const struct table *table, const struct gmt_row *row, bool at_peak)
{
	const struct gmt_rendering *rendering = table->rendering;
	struct gmt_arena *arena = rendering->arena;
	uint64_t whole_bytes =
		at_peak ? table->snapshot->devices.items[table->device].peak_live_bytes
			: table->sum.live_bytes;
	const char *where = gmt_row_place(arena, table->snapshot, row);
	bool is_large = row->bytes >= gmt_max(whole_bytes / HOLDER_SHARE, GMT_MIB);
	/* Who holds it now says nothing of the peak. */
	const char *holder = (is_large || rendering->all) && (!at_peak || row->site->workspace)
				     ? gmt_row_holder(arena, row)
				     : NULL;
	write_row(rendering, row->bytes, row->what,
		  holder ? gmt_arena_printf(arena, "%s, %s", where, holder) : where);
	const char *parts =
		rendering->all || row->bytes >= gmt_max(whole_bytes / PARTS_SHARE, GMT_MIB)
			? gmt_row_parts(arena, table->snapshot, row)
			: NULL;
	if (parts)
		gmt_text_wrap(rendering->out, GMT_STYLE_PLAIN,
			      gmt_arena_printf(arena, "%*s", ROW_INDENT + 2, ""), ROW_INDENT + 2,
			      parts);
}

/* Summing up a single row would save nothing. */
static void write_rows(const struct table *table, enum gmt_category category, bool at_peak,
		       size_t most)
{
	const struct gmt_rendering *rendering = table->rendering;
	struct gmt_rows rows = gmt_breakdown_rows(rendering->arena, table->snapshot, table->device,
						  category, at_peak);
	if (!rendering->all)
		gmt_rows_by_role(rendering->arena, &rows);
	uint64_t trifle_bytes =
		category == GMT_CATEGORY_CONTEXT ? table->sum.total_bytes / TRIFLE_SHARE : 0;
	size_t shown = gmt_min(rows.count, most);
	uint64_t rest_bytes = 0;
	while (shown > 2 && rows.items[shown - 1].bytes < trifle_bytes)
		shown--;
	if (rendering->all || shown + 1 == rows.count)
		shown = rows.count;
	for (size_t i = 0; i < rows.count; i++) {
		const struct gmt_row *row = &rows.items[i];
		if (i < shown)
			write_site_row(table, row, at_peak);
		else
			rest_bytes += row->bytes;
	}
	if (shown < rows.count)
		write_row(rendering, rest_bytes,
			  gmt_arena_printf(rendering->arena, "%zu more", rows.count - shown), NULL);
}

static int most_reserve_first(const void *a, const void *b)
{
	const struct gmt_pool *first = *(const struct gmt_pool *const *)a;
	const struct gmt_pool *second = *(const struct gmt_pool *const *)b;
	int order = gmt_order(gmt_pool_reserve(second), gmt_pool_reserve(first));
	return order ? order : gmt_order((uintptr_t)first, (uintptr_t)second);
}

static void write_pools(const struct table *table)
{
	struct gmt_arena *arena = table->rendering->arena;
	GMT_LIST(const struct gmt_pool *) pools;
	if (!GMT_RESERVE(arena, pools, table->snapshot->pools.count))
		return;
	GMT_EACH(pool, table->snapshot->pools) {
		if (pool->device == table->device && gmt_pool_reserve(pool))
			pools.items[pools.count++] = pool;
	}
	GMT_SORT(pools, most_reserve_first);
	GMT_EACH(pool, pools)
		write_row(table->rendering, gmt_pool_reserve(*pool), gmt_words_pool(arena, *pool),
			  gmt_words_pool_place(arena, table->snapshot, *pool));
}

static bool has_tensors(const struct gmt_snapshot *snapshot)
{
	GMT_EACH(site, snapshot->sites) {
		if (site->kind == GMT_KIND_TENSOR)
			return true;
	}
	return false;
}

static const char *describe_live(const struct table *table)
{
	uint64_t bytes = gmt_roles_of_device(table->snapshot, table->device, false)
				 .bytes[GMT_ROLE_WORKSPACE];
	uint64_t garbage_bytes = gmt_garbage_total(table->snapshot, table->device);
	if (garbage_bytes && garbage_bytes + bytes >= table->sum.live_bytes)
		return bytes ? "garbage, and what libraries keep" : "garbage, not yet collected";
	if (garbage_bytes)
		return gmt_arena_printf(table->rendering->arena,
					"your data, apart from %s of garbage",
					gmt_size(garbage_bytes).text);
	if (bytes && bytes == table->sum.live_bytes)
		return "what libraries keep for themselves";
	return bytes ? gmt_arena_printf(table->rendering->arena,
					"your data, apart from %s that libraries keep",
					gmt_size(bytes).text)
		     : "your data";
}

static void write_tensors(const struct table *table)
{
	struct gmt_arena *arena = table->rendering->arena;
	size_t shown = 0;
	GMT_EACH(tensor, table->snapshot->tensors) {
		if (!tensor->name || shown == MAX_TENSORS ||
		    table->snapshot->sites.items[tensor->site].device != table->device)
			continue;
		if (!shown++)
			gmt_out_line(table->rendering->out, "largest tensors");
		const char *text =
			gmt_arena_printf(arena, "%s ", tensor->dtype ? tensor->dtype : "");
		for (size_t i = 0; i < tensor->shape.count; i++)
			text = gmt_arena_printf(arena, "%s%s%" PRIu64, text, i ? "x" : "",
						tensor->shape.items[i]);
		write_row(table->rendering, tensor->bytes, tensor->dtype ? text : "a block",
			  tensor->name);
	}
}

static void write_peak(const struct table *table)
{
	const struct gmt_rendering *rendering = table->rendering;
	const struct gmt_device *device = &table->snapshot->devices.items[table->device];
	const char *text = gmt_arena_printf(rendering->arena, "%s in all",
					    gmt_size(device->peak_total_bytes).text);
	if (device->peak_live_bytes)
		text = gmt_arena_printf(rendering->arena, "%s; live memory peaked at %s, at %s",
					text, gmt_size(device->peak_live_bytes).text,
					gmt_blame_stack_text(rendering->arena, table->snapshot,
							     device->peak_stack));
	gmt_text_wrap(rendering->out, GMT_STYLE_STRONG, "peak  ", 6, text);
	/* Otherwise the peak looked much as the table above does. */
	if (rendering->all ||
	    gmt_excess(device->peak_live_bytes, table->sum.live_bytes) >
		    gmt_max(table->sum.live_bytes / 4, device->peak_total_bytes / 20))
		write_rows(table, GMT_CATEGORY_LIVE, true, MAX_PEAK_ROWS);
}

static void write_remainder(const struct table *table)
{
	int64_t bytes = table->sum.unexplained_bytes;
	bool is_exact = table->snapshot->devices.items[table->device].source == GMT_SOURCE_KERNEL;
	if (bytes > 0)
		write_heading(
			table, GMT_STYLE_DOUBT, "  unexplained", gmt_size((uint64_t)bytes).text,
			is_exact ? "" : "most likely kernel code, thread stacks and rounding");
	if (bytes < 0)
		write_heading(table, GMT_STYLE_DOUBT, "  unexplained",
			      gmt_arena_printf(table->rendering->arena, "-%s",
					       gmt_size(-(uint64_t)bytes).text),
			      "counted twice above");
	/* Frameworks pin a little memory of their own to copy results back through. */
	if (table->sum.uncharged_bytes >= (table->rendering->all ? 1 : 4 * GMT_MIB)) {
		write_heading(table, GMT_STYLE_PLAIN, "  not in that figure",
			      gmt_size(table->sum.uncharged_bytes).text,
			      "pinned, managed and imported memory");
		write_rows(table, GMT_CATEGORY_UNCHARGED, false, MAX_ROWS);
	}
}

static void write_device(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			 uint32_t index)
{
	const struct gmt_device *device = &snapshot->devices.items[index];
	const char *name = gmt_arena_printf(rendering->arena, "%.40s  %.40s",
					    gmt_device_label(rendering->arena, device),
					    device->name ? device->name : "");
	struct table table = { rendering, snapshot, index, gmt_breakdown(snapshot, index),
			       (int)gmt_max(strlen(name), NAME_COLUMNS) };

	write_heading(&table, GMT_STYLE_STRONG, name, gmt_size(table.sum.total_bytes).text,
		      gmt_words_source(device));
	write_heading(&table, GMT_STYLE_LIVE,
		      has_tensors(snapshot) ? "  live tensors" : "  live buffers",
		      gmt_size(table.sum.live_bytes).text, describe_live(&table));
	/* The failure above has listed them, and is the peak that matters. */
	bool is_failure = snapshot->trigger == GMT_TRIGGER_OUT_OF_MEMORY && !rendering->all;
	if (!is_failure)
		write_rows(&table, GMT_CATEGORY_LIVE, false, MAX_ROWS);
	write_heading(
		&table, GMT_STYLE_RESERVE, "  pool reserve", gmt_size(table.sum.reserve_bytes).text,
		table.sum.opaque_bytes || table.sum.withheld_bytes > table.sum.reserve_bytes / 2
			? "set aside by allocators"
			: "empty, and kept for reuse");
	write_pools(&table);
	write_heading(&table, GMT_STYLE_CONTEXT, "  context overhead",
		      gmt_size(table.sum.context_bytes).text, "what CUDA and its libraries need");
	write_rows(&table, GMT_CATEGORY_CONTEXT, false, MAX_ROWS);
	write_remainder(&table);
	gmt_out_raw(rendering->out, "\n");
	if (!is_failure)
		write_peak(&table);
	if (rendering->all)
		write_tensors(&table);
}

void gmt_text_memory(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		if (i)
			gmt_out_raw(rendering->out, "\n");
		write_device(rendering, snapshot, i);
	}
}
