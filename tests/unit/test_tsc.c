#include <criterion/criterion.h>

#include "tracer/ledger/tsc.h"

static struct gmt_span between(uint64_t first_stamp, uint64_t last_stamp)
{
	struct gmt_span span = { 0 };
	gmt_span_advance(&span, first_stamp, 1000);
	gmt_span_advance(&span, last_stamp, 2024);
	return span;
}

Test(stamps, time_is_in_proportion)
{
	struct gmt_span span = between(4096, 8192);
	cr_expect_eq(gmt_span_ms(&span, 4096), 1000);
	cr_expect_eq(gmt_span_ms(&span, 5120), 1256);
	cr_expect_eq(gmt_span_ms(&span, 8192), 2024);
}

Test(stamps, a_stamp_from_outside_gets_the_nearer_end)
{
	struct gmt_span span = between(4096, 8192);
	cr_expect_eq(gmt_span_ms(&span, 1), 1000);
	cr_expect_eq(gmt_span_ms(&span, UINT64_MAX), 2024);
}

Test(stamps, a_counter_that_restarts_gives_the_present_and_then_works_again)
{
	struct gmt_span span = between(8192, 16);
	cr_expect_eq(gmt_span_ms(&span, 9000), 2024);
	cr_expect_eq(gmt_span_ms(&span, 8), 2024);
	gmt_span_advance(&span, 48, 2028);
	cr_expect_eq(gmt_span_ms(&span, 32), 2026);
}

Test(stamps, one_reading_gives_the_present)
{
	struct gmt_span span = { 0 };
	gmt_span_advance(&span, 4096, 1000);
	cr_expect_eq(gmt_span_ms(&span, 1), 1000);
}
