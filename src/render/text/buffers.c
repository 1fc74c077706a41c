/* Every live buffer, under the stack that made it. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/common/garbage.h"
#include "base/map.h"
#include "base/units.h"
#include "render/text/parts.h"

struct listed_buffer {
	const struct gmt_site *site;
	const struct gmt_buffer *buffer;
};

static int by_site_then_age(const void *a, const void *b)
{
	const struct listed_buffer *first = a;
	const struct listed_buffer *second = b;
	int order = gmt_order(second->site->bytes, first->site->bytes);
	if (!order)
		order = gmt_order(first->buffer->site, second->buffer->site);
	if (!order)
		order = gmt_order(second->buffer->age_ms, first->buffer->age_ms);
	return order ? order : gmt_order(first->buffer->address, second->buffer->address);
}

static bool is_users_script(const struct gmt_location *location)
{
	return location && location->file && !location->module &&
	       !gmt_blame_is_installed(location->file);
}

/* Beneath a script's line lie dozens of frames of packages and their interpreter, which would bury
 * the list. */
static void write_stack(const struct gmt_rendering *rendering, const struct gmt_snapshot *snapshot,
			uint32_t stack)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	bool is_whole = rendering->all || !is_users_script(gmt_blame(snapshot, stack).location);
	for (size_t i = 0; i < trace.count; i++)
		if (is_whole || is_users_script(trace.items[i]))
			gmt_out_line(rendering->out, "      #%-2zu %s", i,
				     gmt_words_location(rendering->arena, trace.items[i]));
}

static const char *describe_tensor(struct gmt_arena *arena, const struct gmt_site *site,
				   const struct gmt_tensor *tensor)
{
	if (!tensor || !tensor->name)
		return tensor && tensor->is_garbage && gmt_garbage_bytes(site) ? "   garbage" : "";
	const char *text =
		gmt_arena_printf(arena, "   %s%s%s", tensor->name, tensor->dtype ? "  " : "",
				 tensor->dtype ? tensor->dtype : "");
	for (size_t i = 0; i < tensor->shape.count; i++)
		text = gmt_arena_printf(arena, "%s%s%" PRIu64, text, i ? "x" : " ",
					tensor->shape.items[i]);
	return text;
}

void gmt_text_buffers(const struct gmt_rendering *rendering, const struct gmt_member *member)
{
	struct gmt_arena *arena = rendering->arena;
	const struct gmt_snapshot *snapshot = member->snapshot;
	size_t count = snapshot->buffers.count;
	gmt_out_raw(rendering->out, "\n");
	if (snapshot->trigger == GMT_TRIGGER_CHECKPOINT)
		gmt_out_line(
			rendering->out,
			"%s: a checkpoint lists no buffers; gpumemtrace dump takes a snapshot that does",
			member->name);
	else
		gmt_out_line(rendering->out, "%s has %zu live buffer%s", member->name, count,
			     gmt_plural(count));

	struct listed_buffer *entries = gmt_arena_alloc(arena, count, sizeof(*entries));
	if (!entries)
		return;
	for (size_t i = 0; i < count; i++)
		entries[i] = (struct listed_buffer){
			&snapshot->sites.items[snapshot->buffers.items[i].site],
			&snapshot->buffers.items[i]
		};
	gmt_sort(entries, count, sizeof(*entries), by_site_then_age);
	struct gmt_map tensors = { 0 };
	GMT_EACH(tensor, snapshot->tensors) {
		void **slot =
			tensor->address ? gmt_map_slot(arena, &tensors, tensor->address) : NULL;
		if (slot)
			*slot = tensor;
	}

	for (size_t i = 0; i < count; i++) {
		const struct gmt_site *site = entries[i].site;
		const struct gmt_buffer *buffer = entries[i].buffer;
		if (!i || site != entries[i - 1].site) {
			gmt_out_raw(rendering->out, "\n");
			gmt_out_line(
				rendering->out, "%s in %s on %s, %s", gmt_size(site->bytes).text,
				gmt_breakdown_describe(arena, site, site->count),
				gmt_device_label(arena, &snapshot->devices.items[site->device]),
				gmt_blame_stack_text(arena, snapshot, site->stack));
		}
		gmt_out_line(rendering->out,
			     "  0x%012" PRIx64 " %12" PRIu64 " bytes %10s   age %s%s",
			     buffer->address, buffer->bytes, gmt_size(buffer->bytes).text,
			     gmt_duration((double)buffer->age_ms / 1000).text,
			     describe_tensor(arena, site, gmt_map_get(&tensors, buffer->address)));
		if (i + 1 == count || site != entries[i + 1].site)
			write_stack(rendering, snapshot, site->stack);
	}
}
