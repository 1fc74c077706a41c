#include "tracer/ledger/tsc.h"

void gmt_tsc_span_advance(struct gmt_tsc_span *span, uint64_t tick, uint64_t ms)
{
	uint64_t ticks = span->last_tick ? gmt_excess(tick, span->last_tick) : 0;
	uint64_t length_ms = ticks ? gmt_excess(ms, span->last_ms) : 0;
	*span = (struct gmt_tsc_span){
		.last_tick = tick,
		.last_ms = ms,
		.length_ms = length_ms,
		.ticks_per_ms = length_ms ? gmt_max(ticks / length_ms, 1) : 0,
	};
}

uint64_t gmt_tsc_span_ms(const struct gmt_tsc_span *span, uint64_t tick)
{
	uint64_t before_end = gmt_excess(span->last_tick, tick);
	return span->length_ms
		       ? span->last_ms - gmt_min(before_end / span->ticks_per_ms, span->length_ms)
		       : span->last_ms;
}
