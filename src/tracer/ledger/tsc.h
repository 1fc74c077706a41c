/* Asking for the time runs through libc and the vDSO. So a hook reads the processor's counter
 * instead, and the time is worked out later from where that lies between two readings of both.
 * A counter that jumps, or differs between cores, cannot put a time outside those two.
 * A process that forbids reading it with PR_SET_TSC would fault here, as it does in the vDSO. */
#pragma once

#include "base/util.h"

static inline uint64_t gmt_tsc(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#else
	uint64_t tick;
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(tick));
	return tick;
#endif
}

/* The stretch between the latest two readings. A zeroed one has had none. */
struct gmt_tsc_span {
	uint64_t last_tick;
	uint64_t last_ms;
	uint64_t length_ms;
	uint64_t ticks_per_ms; /* whole, since the program may trap inexact arithmetic */
};

void gmt_tsc_span_advance(struct gmt_tsc_span *span, uint64_t tick, uint64_t ms);
uint64_t gmt_tsc_span_ms(const struct gmt_tsc_span *span, uint64_t tick);
