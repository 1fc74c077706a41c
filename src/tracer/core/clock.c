#include "tracer/core/clock.h"

#include <stdatomic.h>

#include "tracer/core/fork.h"

GMT_HOT_DATA struct gmt_counters gmt_counters;

static __thread _Atomic uint64_t *own_launches __attribute__((tls_model("initial-exec")));

/* A locked addition would wait for the launch's writes to reach the GPU. So the first few threads
 * each get a counter of their own, and only the rest share the last one. */
GMT_HOT void gmt_clock_count_launch(void)
{
	if (!own_launches)
		own_launches =
			&gmt_counters.launches[gmt_min(gmt_counters.launchers++, GMT_OWN_COUNTERS)];
	if (own_launches == &gmt_counters.launches[GMT_OWN_COUNTERS])
		atomic_fetch_add_explicit(own_launches, 1, memory_order_relaxed);
	else
		atomic_store_explicit(own_launches,
				      atomic_load_explicit(own_launches, memory_order_relaxed) + 1,
				      memory_order_relaxed);
}

void gmt_clock_count_wait(void)
{
	atomic_fetch_add_explicit(&gmt_counters.waits, 1, memory_order_relaxed);
}

GMT_AFTER_FORK(reset)
{
	memset(&gmt_counters, 0, sizeof(gmt_counters));
	own_launches = NULL;
}
