/* Tells a hook that a C++ exception is passing through it. A cleanup attribute would do so too, but
 * needs libgcc_s, and the library links libc alone. */
#pragma once

#include "base/util.h"

struct gmt_watch {
	/* Runs in place of the return, on the thrower's stack and before any of it is unwound, even
	 * if nothing will catch the exception. `type` is its mangled name. That is NULL if
	 * libstdc++ did not throw it, as when the thread is being cancelled. */
	void (*on_throw)(struct gmt_watch *watch, const char *type);
	struct gmt_watch *outer; /* throws.c's own */
};

/* Calls `function`. Whatever that throws goes on its way unchanged. */
void gmt_throws_watch(struct gmt_watch *watch, void (*function)(struct gmt_watch *watch));
