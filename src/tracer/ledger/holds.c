#include "tracer/ledger/holds.h"

#include "tracer/ledger/segments.h"

static bool has_streams;

void gmt_holds_fail_capture(uint64_t began_event)
{
	const struct gmt_segment *segment;
	for (size_t i = 0; (segment = gmt_segments_at(i)); i++) {
		if (segment->block->from_capture && segment->block->born_event >= began_event) {
			segment->block->capture_failed = true;
			segment->pool->capture_is_stuck = true;
		}
	}
}

void gmt_holds_set_stream(uint64_t address, uint64_t stream)
{
	struct gmt_segment *segment = gmt_segments_around(address);
	if (segment && segment->address == address) {
		segment->stream = stream;
		has_streams = true;
	}
}

void gmt_holds_note_stream(uint64_t stream, bool is_alive)
{
	const struct gmt_segment *segment;
	for (size_t i = 0; has_streams && stream && (segment = gmt_segments_at(i)); i++)
		if (segment->stream == stream)
			segment->block->stream_is_dead = !is_alive;
}
