#include "tracer/core/clock.h"

#include "tracer/core/fork.h"

struct gmt_counters gmt_counters;
struct gmt_ticker gmt_locked_ticker;

static struct gmt_ticker *_Atomic tickers = &gmt_locked_ticker;
static uint64_t ticks_before_fork;

uint64_t gmt_clock_present(void)
{
	uint64_t ticks = 0;
	for (const struct gmt_ticker *ticker = tickers; ticker; ticker = ticker->next)
		ticks += atomic_load_explicit(&ticker->ticks, memory_order_relaxed);
	return ticks - ticks_before_fork;
}

void gmt_ticker_add(struct gmt_ticker *ticker)
{
	ticker->next = tickers;
	while (!atomic_compare_exchange_weak(&tickers, &ticker->next, ticker)) {
	}
}

GMT_AFTER_FORK(reset)
{
	gmt_counters = (struct gmt_counters){ 0 };
	ticks_before_fork += gmt_clock_present();
}
