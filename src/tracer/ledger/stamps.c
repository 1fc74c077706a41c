#include "tracer/ledger/stamps.h"

void gmt_span_advance(struct gmt_span *span, uint64_t stamp, uint64_t ms)
{
	uint64_t stamps = span->last_stamp ? gmt_excess(stamp, span->last_stamp) : 0;
	*span = (struct gmt_span){
		.first_stamp = stamp - stamps,
		.last_stamp = stamp,
		.last_ms = ms,
		.ms_per_stamp = stamps ? (double)gmt_excess(ms, span->last_ms) / (double)stamps : 0,
	};
}

uint64_t gmt_span_ms(const struct gmt_span *span, uint64_t stamp)
{
	uint64_t before_end = gmt_excess(span->last_stamp, gmt_max(stamp, span->first_stamp));
	return span->last_ms - (uint64_t)((double)before_end * span->ms_per_stamp);
}
