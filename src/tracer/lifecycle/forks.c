#include "tracer/lifecycle/forks.h"

#include <stdatomic.h>

#include "tracer/core/fork.h"
#include "tracer/loader/dlsym.h"

typedef int registrar_fn(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
			 void *library);

static void after_fork_in_child(void)
{
	gmt_fork_reset();
	gmt_unlock_after_fork();
}

/* Handlers that were registered first run last before a fork. Ours must: the others take locks
 * whose holders may be waiting for our lock, and may themselves call CUDA. */
GMT_UNSANITIZED static registrar_fn *register_ours_first(void)
{
	static void *_Atomic slot;
	static atomic_bool is_registered;
	registrar_fn *real = gmt_dl_next(&slot, "__register_atfork");
	if (!atomic_exchange(&is_registered, true))
		real(gmt_lock_for_fork, gmt_unlock_after_fork, after_fork_in_child, NULL);
	return real;
}

/* What pthread_atfork() calls. A library's constructor may do so before ours has run. */
GMT_EXPORT registrar_fn gmt_register_atfork __asm__("__register_atfork");
GMT_UNSANITIZED int gmt_register_atfork(void (*before)(void), void (*in_parent)(void),
					void (*in_child)(void), void *library)
{
	return register_ours_first()(before, in_parent, in_child, library);
}

void gmt_forks_init(void)
{
	register_ours_first();
}
