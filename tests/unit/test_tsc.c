#include <criterion/criterion.h>

#include "tracer/ledger/tsc.h"

static struct gmt_tsc_span between(uint64_t first_tick, uint64_t last_tick)
{
	struct gmt_tsc_span span = { 0 };
	gmt_tsc_span_advance(&span, first_tick, 1000);
	gmt_tsc_span_advance(&span, last_tick, 2024);
	return span;
}

Test(tsc, time_is_in_proportion)
{
	struct gmt_tsc_span span = between(4096, 8192);
	cr_expect_eq(gmt_tsc_span_ms(&span, 4096), 1000);
	cr_expect_eq(gmt_tsc_span_ms(&span, 5120), 1256);
	cr_expect_eq(gmt_tsc_span_ms(&span, 8192), 2024);
}

Test(tsc, a_tick_from_outside_gets_the_nearer_end)
{
	struct gmt_tsc_span span = between(4096, 8192);
	cr_expect_eq(gmt_tsc_span_ms(&span, 1), 1000);
	cr_expect_eq(gmt_tsc_span_ms(&span, UINT64_MAX), 2024);
}

Test(tsc, a_counter_that_restarts_gives_the_present_and_then_works_again)
{
	struct gmt_tsc_span span = between(8192, 16);
	cr_expect_eq(gmt_tsc_span_ms(&span, 9000), 2024);
	cr_expect_eq(gmt_tsc_span_ms(&span, 8), 2024);
	gmt_tsc_span_advance(&span, 48, 2028);
	cr_expect_eq(gmt_tsc_span_ms(&span, 32), 2026);
}

Test(tsc, one_reading_gives_the_present)
{
	struct gmt_tsc_span span = { 0 };
	gmt_tsc_span_advance(&span, 4096, 1000);
	cr_expect_eq(gmt_tsc_span_ms(&span, 1), 1000);
}
