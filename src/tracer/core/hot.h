/* Between two tensors a program runs through megabytes of code and data, so each page that a hook
 * touches is a miss in the processor's caches and page tables. What runs for every tensor is
 * therefore gathered in one place, and so are the variables that it reads. */
#pragma once

#include "base/util.h"

enum { GMT_LINE_BYTES = 64 };

#define GMT_HOT __attribute__((hot))
#define GMT_HOT_DATA __attribute__((section(".hot_data")))

/* For a function that a hot one seldom calls. */
#define GMT_NOINLINE __attribute__((noinline))

#define GMT_INLINE __attribute__((always_inline)) static inline
#define GMT_SELDOM(condition) __builtin_expect(!!(condition), 0)

/* For a variable of ours that a header declares, which is then reached without the GOT. */
#define GMT_INTERNAL extern __attribute__((visibility("hidden")))

/* Any address will do. Nothing is read. */
static inline void gmt_prefetch(const void *start, size_t bytes)
{
	uintptr_t end = (uintptr_t)start + bytes;
	for (uintptr_t line = (uintptr_t)start & -(uintptr_t)GMT_LINE_BYTES; line < end;
	     line += GMT_LINE_BYTES)
		__builtin_prefetch((const void *)line);
}

/* For one line that another thread has read. A processor without this instruction ignores it. */
static inline void gmt_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}
