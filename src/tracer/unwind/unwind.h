/* Walks the calling thread's native stack, with libunwind if it is installed and otherwise with
 * libgcc, which is what glibc's backtrace() uses. Tens of microseconds: see native.h. */
#pragma once

#include "base/options.h"

struct gmt_return {
	uintptr_t pc;
	uintptr_t sp; /* of the frame that `pc` is in, just above where `pc` is stored */
};

/* Loads the unwinder privately. Linking libunwind would take over C++ exceptions. */
void gmt_unwind_init(enum gmt_unwinder wanted);

/* Innermost first, leaving out frames whose `sp` is not above `above`. Takes the lock. */
size_t gmt_unwind(uintptr_t above, struct gmt_return *returns, size_t max);
