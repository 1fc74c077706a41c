#include "tracer/ledger/tsc.h"

void gmt_span_advance(struct gmt_span *span, uint64_t stamp, uint64_t ms)
{
	uint64_t stamps = span->last_stamp ? gmt_excess(stamp, span->last_stamp) : 0;
	uint64_t length_ms = stamps ? gmt_excess(ms, span->last_ms) : 0;
	*span = (struct gmt_span){
		.last_stamp = stamp,
		.last_ms = ms,
		.length_ms = length_ms,
		.stamps_per_ms = length_ms ? gmt_max(stamps / length_ms, 1) : 0,
	};
}

uint64_t gmt_span_ms(const struct gmt_span *span, uint64_t stamp)
{
	uint64_t before_end = gmt_excess(span->last_stamp, stamp);
	return span->length_ms
		       ? span->last_ms - gmt_min(before_end / span->stamps_per_ms, span->length_ms)
		       : span->last_ms;
}
