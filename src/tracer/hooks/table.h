/* The driver hooks of hooks.def.
 *
 * Each has two entry points. The exported one forwards to the next definition in link order. The
 * other is what dlsym and cuGetProcAddress hand out, and forwards to what they would have handed
 * out. The two differ when another interposer is loaded. */
#pragma once

#include "base/util.h"

struct gmt_hook {
	const char *symbol;
	const char *base_name;
	int version;
	bool per_thread_stream;
	void *looked_up;
	void *_Atomic *looked_up_real;
};

/* Ends with a zeroed row. */
extern const struct gmt_hook gmt_hooks[];

/* What to hand out in place of `real`: a hook that forwards to it, or else `real` itself. */
void *gmt_hook_wrap(const char *symbol, void *real);

/* What an exported entry point forwards to; NULL if no driver is loaded. */
void *gmt_hook_next(void *_Atomic *slot, const char *symbol);
