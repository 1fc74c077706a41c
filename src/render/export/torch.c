/* The pickle that torch.cuda.memory._dump_snapshot() writes, for PyTorch's viewer. A snapshot has
 * no log of events, so each device's trace is the allocations that are still live, oldest first. */

#include "base/map.h"
#include "render/common/layout.h"
#include "render/common/plain.h"
#include "render/export/export.h"
#include "render/export/pickle.h"

#define SMALL_SEGMENT_BYTES (2 * GMT_MIB)

enum { MAX_ORDINAL = 1023 };

struct torch_writer {
	struct gmt_pickle pickle;
	struct gmt_arena *arena;
	struct gmt_map tickets; /* of frames and of stacks, by their addresses */
};

/* What the viewer calls a device: one GPU of one process. */
struct device {
	const struct gmt_snapshot *snapshot;
	uint32_t index;
	struct gmt_layout layout;
};

/* Writes the thing again if it has been written, and says whether it has. */
static bool repeat(struct torch_writer *writer, const char *key, const void *thing)
{
	void *ticket = gmt_map_get(&writer->tickets, (uintptr_t)thing);
	if (ticket)
		gmt_pickle_repeat(&writer->pickle, key, (uint32_t)(size_t)ticket);
	return ticket != NULL;
}

static void keep(struct torch_writer *writer, const void *thing)
{
	void **slot = gmt_map_slot(writer->arena, &writer->tickets, (uintptr_t)thing);
	if (slot)
		*slot = (void *)(size_t)gmt_pickle_keep(&writer->pickle);
}

static void write_frame(struct torch_writer *writer, const struct gmt_snapshot *snapshot,
			const struct gmt_location *location)
{
	struct gmt_pickle *pickle = &writer->pickle;
	const char *file = location->file ? location->file : location->module;
	if (repeat(writer, NULL, location))
		return;
	const char *name = location->function ? location->function
					      : gmt_blame_text(writer->arena, snapshot, location);
	gmt_pickle_open(pickle, NULL, GMT_PICKLE_DICT);
	gmt_pickle_text(pickle, "name", gmt_plain(writer->arena, name));
	gmt_pickle_text(pickle, "filename", file ? gmt_plain(writer->arena, file) : "??");
	gmt_pickle_number(pickle, "line", location->line);
	gmt_pickle_close(pickle, GMT_PICKLE_DICT);
	keep(writer, location);
}

static void write_frames(struct torch_writer *writer, const struct gmt_snapshot *snapshot,
			 uint32_t stack)
{
	struct gmt_trace trace;
	if (stack != GMT_NONE && repeat(writer, "frames", &snapshot->stacks.items[stack]))
		return;
	gmt_snapshot_trace(snapshot, stack, &trace);
	gmt_pickle_open(&writer->pickle, "frames", GMT_PICKLE_LIST);
	for (size_t i = 0; i < trace.count; i++)
		write_frame(writer, snapshot, trace.items[i]);
	gmt_pickle_close(&writer->pickle, GMT_PICKLE_LIST);
	if (stack != GMT_NONE)
		keep(writer, &snapshot->stacks.items[stack]);
}

/* A block whose site is GMT_NONE is free. */
static void write_block(struct torch_writer *writer, const struct gmt_snapshot *snapshot,
			struct gmt_buffer block)
{
	struct gmt_pickle *pickle = &writer->pickle;
	bool is_free = block.site == GMT_NONE;
	if (!block.bytes)
		return;
	gmt_pickle_open(pickle, NULL, GMT_PICKLE_DICT);
	gmt_pickle_number(pickle, "address", block.address);
	gmt_pickle_number(pickle, "size", block.bytes);
	gmt_pickle_number(pickle, "requested_size", block.bytes);
	gmt_pickle_text(pickle, "state", is_free ? "inactive" : "active_allocated");
	write_frames(writer, snapshot,
		     is_free ? GMT_NONE : snapshot->sites.items[block.site].stack);
	gmt_pickle_close(pickle, GMT_PICKLE_DICT);
}

static void write_segment(struct torch_writer *writer, const struct gmt_snapshot *snapshot,
			  size_t device_number, const struct gmt_laid_segment *segment)
{
	struct gmt_pickle *pickle = &writer->pickle;
	const struct gmt_extent *extent = &segment->extent;
	uint64_t end = extent->address;
	gmt_pickle_open(pickle, NULL, GMT_PICKLE_DICT);
	gmt_pickle_number(pickle, "device", device_number);
	gmt_pickle_number(pickle, "address", extent->address);
	gmt_pickle_number(pickle, "total_size", extent->bytes);
	gmt_pickle_number(pickle, "allocated_size", segment->used_bytes);
	gmt_pickle_number(pickle, "active_size", segment->used_bytes);
	gmt_pickle_number(pickle, "requested_size", segment->used_bytes);
	gmt_pickle_number(pickle, "stream", 0);
	gmt_pickle_text(pickle, "segment_type",
			extent->bytes <= SMALL_SEGMENT_BYTES ? "small" : "large");
	gmt_pickle_pair(pickle, "segment_pool_id", 0, 0);
	write_frames(writer, snapshot, GMT_NONE);
	gmt_pickle_open(pickle, "blocks", GMT_PICKLE_LIST);
	GMT_EACH(block, segment->blocks) {
		write_block(writer, snapshot,
			    (struct gmt_buffer){ .address = end,
						 .bytes = block->address - end,
						 .site = GMT_NONE });
		write_block(writer, snapshot, *block);
		end = block->address + block->bytes;
	}
	write_block(writer, snapshot,
		    (struct gmt_buffer){ .address = end,
					 .bytes = extent->address + extent->bytes - end,
					 .site = GMT_NONE });
	gmt_pickle_close(pickle, GMT_PICKLE_LIST);
	gmt_pickle_close(pickle, GMT_PICKLE_DICT);
}

static bool is_on(const struct device *device, const struct gmt_buffer *buffer)
{
	const struct gmt_site *site = &device->snapshot->sites.items[buffer->site];
	return site->device == device->index && gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE;
}

/* A buffer that lies in no segment is given one of its own. */
static void write_segments(struct torch_writer *writer, const struct device *device, size_t number)
{
	const struct gmt_snapshot *snapshot = device->snapshot;
	GMT_EACH(segment, device->layout.segments) {
		if (snapshot->pools.items[segment->extent.pool].device == device->index)
			write_segment(writer, snapshot, number, segment);
	}
	GMT_EACH(buffer, device->layout.loose) {
		struct gmt_laid_segment own = { .extent = { buffer->address, buffer->bytes,
							    GMT_NONE },
						.blocks = { buffer, 1 },
						.used_bytes = buffer->bytes };
		if (is_on(device, buffer))
			write_segment(writer, snapshot, number, &own);
	}
}

static int oldest_first(const void *a, const void *b)
{
	const struct gmt_buffer *first = a;
	const struct gmt_buffer *second = b;
	int order = gmt_order(second->age_ms, first->age_ms);
	return order ? order : gmt_order(first->address, second->address);
}

static void open_event(struct torch_writer *writer, const struct gmt_snapshot *snapshot,
		       const char *action, uint64_t bytes, uint64_t age_ms, uint32_t stack)
{
	double time_us = snapshot->time * 1e6 - (double)age_ms * 1e3;
	gmt_pickle_open(&writer->pickle, NULL, GMT_PICKLE_DICT);
	gmt_pickle_text(&writer->pickle, "action", action);
	gmt_pickle_number(&writer->pickle, "size", bytes);
	gmt_pickle_number(&writer->pickle, "stream", 0);
	gmt_pickle_number(&writer->pickle, "time_us",
			  time_us > 0 && time_us < 0x1p53 ? (uint64_t)time_us : 0);
	write_frames(writer, snapshot, stack);
}

static void write_trace(struct torch_writer *writer, const struct device *device)
{
	struct gmt_pickle *pickle = &writer->pickle;
	const struct gmt_snapshot *snapshot = device->snapshot;
	GMT_LIST(struct gmt_buffer) buffers;
	if (!GMT_RESERVE(writer->arena, buffers, snapshot->buffers.count))
		return;
	GMT_EACH(buffer, snapshot->buffers) {
		if (is_on(device, buffer))
			buffers.items[buffers.count++] = *buffer;
	}
	GMT_SORT(buffers, oldest_first);
	GMT_EACH(buffer, buffers) {
		open_event(writer, snapshot, "alloc", buffer->bytes, buffer->age_ms,
			   snapshot->sites.items[buffer->site].stack);
		gmt_pickle_number(pickle, "addr", buffer->address);
		gmt_pickle_close(pickle, GMT_PICKLE_DICT);
	}
	GMT_EACH(failure, snapshot->failures) {
		if (failure->device != device->index ||
		    snapshot->trigger != GMT_TRIGGER_OUT_OF_MEMORY)
			continue;
		open_event(writer, snapshot, "oom", failure->request_bytes, 0, failure->stack);
		gmt_pickle_number(pickle, "device_free", failure->device_free_bytes);
		gmt_pickle_close(pickle, GMT_PICKLE_DICT);
	}
}

struct devices {
	struct device *items;
	size_t count;
};

/* A lone process keeps its ordinals. A job's devices are numbered through, process by process. */
static void add_devices(struct gmt_arena *arena, struct devices *devices,
			const struct gmt_member *member, bool is_alone)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct gmt_layout layout = gmt_layout(arena, snapshot);
	for (uint32_t i = 0; i < snapshot->devices.count; i++) {
		size_t number = snapshot->devices.items[i].ordinal;
		if (!is_alone || number > MAX_ORDINAL ||
		    (number < devices->count && devices->items[number].snapshot))
			number = devices->count;
		while (devices->count <= number)
			if (!GMT_APPEND(arena, *devices))
				return;
		devices->items[number] = (struct device){ snapshot, i, layout };
	}
}

void gmt_render_torch(const struct gmt_rendering *rendering)
{
	struct torch_writer writer = { .arena = rendering->arena };
	struct gmt_pickle *pickle = &writer.pickle;
	struct devices devices = { 0 };
	GMT_EACH(member, rendering->job->members)
		add_devices(writer.arena, &devices, member, rendering->job->members.count == 1);

	gmt_pickle_start(pickle, rendering->out);
	gmt_pickle_open(pickle, NULL, GMT_PICKLE_DICT);
	gmt_pickle_open(pickle, "segments", GMT_PICKLE_LIST);
	for (size_t i = 0; i < devices.count; i++)
		if (devices.items[i].snapshot)
			write_segments(&writer, &devices.items[i], i);
	gmt_pickle_close(pickle, GMT_PICKLE_LIST);
	gmt_pickle_open(pickle, "device_traces", GMT_PICKLE_LIST);
	GMT_EACH(device, devices) {
		gmt_pickle_open(pickle, NULL, GMT_PICKLE_LIST);
		if (device->snapshot)
			write_trace(&writer, device);
		gmt_pickle_close(pickle, GMT_PICKLE_LIST);
	}
	gmt_pickle_close(pickle, GMT_PICKLE_LIST);
	gmt_pickle_close(pickle, GMT_PICKLE_DICT);
	gmt_pickle_finish(pickle);
}
